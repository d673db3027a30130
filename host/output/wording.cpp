#include "host/output/wording.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "common/base/text.hpp"

namespace sonde {

std::string hex_text(std::uint64_t value) { return fmt::format("{:#x}", value); }

std::string seconds_text(std::uint64_t time_ns) {
  const auto time_us = nearest_microsecond(time_ns);
  return fmt::format("{}.{:06}", time_us / 1'000'000, time_us % 1'000'000);
}

std::string weight_text(std::uint64_t amount, std::uint64_t unit) {
  if (amount <= UINT64_MAX / unit) return std::to_string(amount * unit);
  return fmt::format("{:.0f}", static_cast<double>(amount) * static_cast<double>(unit));
}

std::string count_text(std::uint64_t count, std::string_view plural) {
  if (count == 1 && plural.ends_with("ies")) return fmt::format("1 {}y", plural.substr(0, plural.size() - 3));
  if (count == 1) plural.remove_suffix(1);
  return fmt::format("{} {}", count, plural);
}

std::string member_text(std::string_view type, std::string_view member) {
  return fmt::format("{}{}{}", type, member.empty() ? "" : ".", member);
}

std::string duration_text(std::uint64_t time_ns) {
  if (time_ns < 1000) return time_ns == 0 ? "0" : fmt::format("{} ns", time_ns);
  auto value = static_cast<double>(time_ns) / 1000;
  std::string_view unit = "us";
  for (const std::string_view larger : {"ms", "s"}) {
    if (value < 999.5) break;
    value /= 1000;
    unit = larger;
  }
  return fmt::format("{:.{}f} {}", value, int{value < 99.95} + int{value < 9.995}, unit);
}

std::string percent_text(std::int64_t share) {
  const auto hundredths = (share + 50) / 100;
  return fmt::format("{}.{:02}%", hundredths / 100, hundredths % 100);
}

TimeRange widened_to_printed(TimeRange time) {
  if (time.first_ns % 1000 == 0 && time.first_ns != 0) time.first_ns -= 500;
  if (time.last_ns % 1000 == 0) time.last_ns += 499;
  return time;
}

std::string cause_and_remedy(const ReasonText& reason) {
  return fmt::format("{}{}{}", reason.cause, reason.remedy.empty() ? "" : "; ", reason.remedy);
}

std::string folded_name(std::string_view name) {
  auto text = name.empty() ? "[unknown]" : printable(name);
  std::ranges::replace(text, ';', ':');
  return text;
}

}  // namespace sonde
