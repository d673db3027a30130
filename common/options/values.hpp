#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace sonde {

// Each throws a UsageError that names `option` and shows a right form.
std::uint64_t parse_count(std::string_view option, std::string_view text, std::uint64_t lowest, std::uint64_t highest);
// Bytes, or with K, M or G (powers of 1024) in either case, and "B" or "iB" after it if wished.
std::uint64_t parse_size(std::string_view option, std::string_view text);
// Seconds with up to nine decimals, as exact nanoseconds.
std::uint64_t parse_seconds_as_ns(std::string_view option, std::string_view text);

// Seconds, from `lowest` to a week.
std::chrono::milliseconds parse_time(std::string_view option, std::string_view text, std::chrono::seconds lowest);

// Calls `add` for each item of a comma-separated list.
void for_each_item(std::string_view list, const std::function<void(const std::string&)>& add);

// "512 B", "1.5 MiB".
std::string size_text(std::uint64_t bytes);
// "15 s", "10 min", rounded up.
std::string time_text(std::chrono::milliseconds time);

struct NetworkAddress {
  static constexpr std::uint16_t default_port = 7447;

  std::string host;
  std::uint16_t port = default_port;

  std::string text() const;
};

// HOST, HOST:PORT, IPv6 or [IPv6]:PORT. The host may be empty.
NetworkAddress parse_address(std::string_view text);

}  // namespace sonde
