#pragma once

#include <string>
#include <vector>

#include "host/analysis/loss_tally.hpp"
#include "host/input/input.hpp"

// Phrases that several commands share.
namespace sonde {

// "0x1f".
std::string hex_text(std::uint64_t value);
// To the nearest microsecond, as the kernel's trace file rounds (kernel/trace/trace.c ns2usecs).
constexpr std::uint64_t nearest_microsecond(std::uint64_t time_ns) {
  return time_ns / 1000 + (time_ns % 1000 >= 500 ? 1 : 0);
}
// "12.000345".
std::string seconds_text(std::uint64_t time_ns);
// "1 sample", "2 samples".
std::string count_text(std::uint64_t count, std::string_view plural);
// "struct Table.node", or the type alone.
std::string member_text(std::string_view type, std::string_view member);
template <class Number>
std::string number_or_dash(const std::optional<Number>& number) {
  return number ? std::to_string(*number) : "-";
}

// One for each source and cause: "at least 12 events in 3 gaps: the kernel's ring was full".
std::vector<std::string> loss_phrases(const LossTally& losses);
constexpr std::string_view stale_tasks_warning = "task records may have been lost, so names and maps may be stale";

// What every command tells once it has read its input: the recorder's notices, hidden kernel addresses, what was passed
// over, and a cut.
std::vector<std::string> input_warnings(const Input& input);

// To standard error, made safe for a terminal.
void print_warnings(const std::vector<std::string>& warnings);

}  // namespace sonde
