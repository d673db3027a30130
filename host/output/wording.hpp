#pragma once

#include <optional>
#include <string>

#include "host/code/symbols/unknown_reason.hpp"
#include "host/formats/input.hpp"

// Figures and names as text, in the same form for every command.
namespace sonde {

// "0x1f".
std::string hex_text(std::uint64_t value);
// To the nearest microsecond, as the kernel's trace file rounds (kernel/trace/trace.c ns2usecs).
constexpr std::uint64_t nearest_microsecond(std::uint64_t time_ns) {
  return time_ns / 1000 + (time_ns % 1000 >= 500 ? 1 : 0);
}
// "12.000345".
std::string seconds_text(std::uint64_t time_ns);
// A time copied from such text must choose its own line, so a whole microsecond stands for all that round to it.
TimeRange widened_to_printed(TimeRange time);
// "850 ns", "12.3 us", "1.50 s".
std::string duration_text(std::uint64_t time_ns);
// "12.35%", of a share in millionths.
std::string percent_text(std::int64_t share);
// The sum of periods that an amount stands for, in full. Beyond 64 bits, only its first digits are exact.
std::string weight_text(std::uint64_t amount, std::uint64_t unit);
// "1 sample", "2 samples".
std::string count_text(std::uint64_t count, std::string_view plural);
// "CAUSE; REMEDY", or the cause alone.
std::string cause_and_remedy(const ReasonText& reason);
// "struct Table.node", or the type alone.
std::string member_text(std::string_view type, std::string_view member);
// A name as it stands in a folded stack.
std::string folded_name(std::string_view name);
template <class Number>
std::string number_or_dash(const std::optional<Number>& number) {
  return number ? std::to_string(*number) : "-";
}

}  // namespace sonde
