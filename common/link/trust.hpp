#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace sonde {

struct Key {
  std::array<std::uint8_t, 32> secret{};
  std::string identity;  // TLS sends it in the clear. It follows from the secret, and does not reveal it.
  std::string name;      // In a folder of keys, the file's name without ".key"; else empty.
};

// Whom to talk to: those that hold one of the keys or, with none, anybody over plain TCP.
struct Trust {
  std::vector<Key> keys;
};

}  // namespace sonde
