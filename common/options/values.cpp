#include "common/options/values.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace sonde {
namespace {

constexpr std::uint64_t billion = 1'000'000'000;

UsageError bad_value(std::string_view option, std::string_view text, const std::string& wanted) {
  return {std::string{option} + " cannot be '" + std::string{text} + "'", "give " + wanted};
}

// A decimal number with up to nine decimals, times `scale` (at most 2^30), rounded down.
std::optional<std::uint64_t> scaled_decimal(std::string_view text, std::uint64_t scale) {
  if (text.empty() || text == ".") return std::nullopt;
  const auto whole = parse_number<std::uint64_t>("0" + std::string{take_until(text, '.')});
  if (text.size() > 9) return std::nullopt;
  const auto billionths = parse_number<std::uint64_t>(std::string{text}.append(9 - text.size(), '0'));
  if (!whole || !billionths || *whole >= UINT64_MAX / scale) return std::nullopt;
  return *whole * scale + *billionths * scale / billion;
}

}  // namespace

std::uint64_t parse_count(std::string_view option, std::string_view text, std::uint64_t lowest, std::uint64_t highest) {
  const auto count = parse_number<std::uint64_t>(trim(text));
  if (count && *count >= lowest && *count <= highest) return *count;
  throw bad_value(option, text, "a whole number from " + std::to_string(lowest) + " to " + std::to_string(highest));
}

std::uint64_t parse_size(std::string_view option, std::string_view text) {
  const auto number = trim(text).substr(0, trim(text).find_first_not_of("0123456789."));
  const auto unit = lower_case(trim(trim(text).substr(number.size())));
  std::uint64_t scale = 1;
  for (const std::string prefix : {"", "k", "m", "g"}) {
    if (unit == prefix || unit == prefix + "b" || (scale > 1 && unit == prefix + "ib")) {
      if (const auto size = scaled_decimal(number, scale); size && *size > 0) return *size;
    }
    scale *= 1024;
  }
  throw bad_value(option, text, "a size such as 512K, 16M or 2G");
}

std::uint64_t parse_seconds_as_ns(std::string_view option, std::string_view text) {
  if (const auto time_ns = scaled_decimal(trim(text), billion)) return *time_ns;
  throw bad_value(option, text, "seconds, such as 10 or 0.25");
}

std::chrono::milliseconds parse_time(std::string_view option, std::string_view text, std::chrono::seconds lowest) {
  constexpr std::chrono::seconds highest = std::chrono::weeks{1};
  const std::chrono::milliseconds time{parse_seconds_as_ns(option, text) / 1'000'000};
  if (time >= lowest && time <= highest) return time;
  throw bad_value(option, text, std::to_string(lowest.count()) + " to " + std::to_string(highest.count()) + " seconds");
}

std::string time_text(std::chrono::milliseconds time) {
  const auto seconds = std::chrono::ceil<std::chrono::seconds>(time).count();
  return seconds < 120 ? std::to_string(seconds) + " s" : std::to_string((seconds + 59) / 60) + " min";
}

void for_each_item(std::string_view list, const std::function<void(const std::string&)>& add) {
  do {
    add(std::string{trim(take_until(list, ','))});
  } while (!list.empty());
}

std::string size_text(std::uint64_t bytes) {
  if (bytes < 1024) return std::to_string(bytes) + " B";
  constexpr std::array units{" KiB", " MiB", " GiB", " TiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 * 1024 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  return std::to_string(bytes / 1024) + "." + std::to_string(bytes % 1024 * 10 / 1024) + units[unit];
}

std::string NetworkAddress::text() const {
  return (host.find(':') == std::string::npos ? host : '[' + host + ']') + ":" + std::to_string(port);
}

NetworkAddress parse_address(std::string_view text) {
  const bool bracketed = text.starts_with('[');
  if (!bracketed && std::ranges::count(text, ':') != 1) return {std::string{text}};
  const auto host_end = text.find(bracketed ? ']' : ':');
  const auto rest = host_end == std::string_view::npos ? text : text.substr(host_end + (bracketed ? 1 : 0));
  if (!rest.empty() && !rest.starts_with(':')) {
    throw UsageError{"'" + std::string{text} + "' is not an address", "give HOST, HOST:PORT or [IPv6]:PORT"};
  }
  NetworkAddress address{std::string{bracketed ? text.substr(1, host_end - 1) : text.substr(0, host_end)}};
  if (!rest.empty()) address.port = static_cast<std::uint16_t>(parse_count("the port", rest.substr(1), 0, 65535));
  return address;
}

}  // namespace sonde
