#pragma once

#include <span>

#include "common/link/trust.hpp"

namespace sonde {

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

}  // namespace sonde
