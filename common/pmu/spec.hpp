#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The syntax of --counter, and of the aliases in sysfs. It knows no device.
namespace sonde {

constexpr std::size_t longest_counter_spec = 16384;

// "umask=0x1", or a bare word: a flag or an event's name.
struct Term {
  std::string name;
  std::optional<std::string> value;
};

struct EventSpec {
  std::string pmu;        // Empty for a bare name.
  std::string body;       // What stands between the slashes, or the name.
  std::string modifiers;  // Its own letters and its group's.
  std::vector<Term> terms;

  // With its group's modifiers, and on the PMU of that name, if one is given.
  std::string text(std::string_view on_pmu = {}) const;
};

// An event alone is a group of one.
using GroupSpec = std::vector<EventSpec>;

// These throw UsageError.
std::vector<GroupSpec> parse_counter_spec(std::string_view spec);
std::vector<Term> parse_terms(std::string_view text);

// Decimal, or hexadecimal after "0x".
std::optional<std::uint64_t> parse_term_value(std::string_view text);
std::string hex_term(std::uint64_t value);

}  // namespace sonde
