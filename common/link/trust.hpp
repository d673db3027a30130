#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "common/options/command.hpp"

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

// From the kernel's generator. Early in a boot, it waits until that is seeded.
[[nodiscard]] bool fill_randomly(std::span<std::uint8_t> bytes);

constexpr std::size_t largest_key_file = 4096;
constexpr std::size_t most_keys = 100'000;

// One line of 64 hex digits, among blank lines and # comments. Throws in the name of `path`, quoting nothing.
Key parse_key(std::string_view text, const std::string& path);

// Throws if anyone but the owner can read or write it.
Key read_key_file(const std::string& path);
// Every NAME.key in the folder.
std::vector<Key> read_key_folder(const std::string& path);

// A new key, in a new file of mode 0600. A power cut leaves all of it or none. Throws if the path exists.
Key make_key_file(const std::string& path);

// --key and --insecure.
class TrustOptions {
 public:
  enum class Keys : bool { one, one_or_folder };

  // The options refer to this object.
  void add_to(std::vector<Option>& options, Keys keys = Keys::one);
  bool any_given() const { return insecure_ || !key_path_.empty(); }
  const std::string& key_path() const { return key_path_; }
  // Throws unless just one of the two was given.
  void require_one() const;
  // Reads the keys, or warns of --insecure in the name of `program`.
  Trust trust(const std::string& program) const;

 private:
  Keys keys_ = Keys::one;
  std::string key_path_;
  bool insecure_ = false;
};

}  // namespace sonde
