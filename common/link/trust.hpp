#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

namespace sonde {

// Bytes that are wiped when they go.
template <std::size_t Size>
struct Wiped : std::array<std::uint8_t, Size> {
  Wiped() : std::array<std::uint8_t, Size>{} {}
  Wiped(const Wiped&) = default;
  Wiped& operator=(const Wiped&) = default;
  ~Wiped() { ::explicit_bzero(this->data(), Size); }
};
using Secret = Wiped<32>;

struct Key {
  Secret secret;
  std::string identity;  // TLS sends it in the clear. It follows from the secret, and does not reveal it.
  std::string name;      // In a folder of keys, the file's name without ".key"; else empty.
};

// Whom to talk to: those that hold one of the keys or, with none, anybody over plain TCP.
struct Trust {
  std::vector<Key> keys;
};

}  // namespace sonde
