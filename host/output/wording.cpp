#include "host/output/wording.hpp"

#include <cstdio>

#include <fmt/core.h>

#include "common/base/text.hpp"
#include "host/model/names.hpp"

namespace sonde {

std::string hex_text(std::uint64_t value) { return fmt::format("{:#x}", value); }

std::string seconds_text(std::uint64_t time_ns) {
  const auto time_us = nearest_microsecond(time_ns);
  return fmt::format("{}.{:06}", time_us / 1'000'000, time_us % 1'000'000);
}

std::string count_text(std::uint64_t count, std::string_view plural) {
  if (count == 1) plural.remove_suffix(1);
  return fmt::format("{} {}", count, plural);
}

std::string member_text(std::string_view type, std::string_view member) {
  return fmt::format("{}{}{}", type, member.empty() ? "" : ".", member);
}

std::vector<std::string> loss_phrases(const LossTally& losses) {
  std::vector<std::string> phrases;
  for (const auto& [kind, sum] : losses.kinds()) {
    const auto unit = unit_of(kind.first);
    const auto amount = sum.uncounted_gaps == sum.gaps
                            ? fmt::format("an unknown number of {}", unit)
                            : (sum.uncounted_gaps > 0 ? "at least " : "") + count_text(sum.count, unit);
    phrases.push_back(fmt::format("{} in {}: {}", amount, count_text(sum.gaps, "gaps"), explanation_of(kind.second)));
  }
  return phrases;
}

std::vector<std::string> input_warnings(const Input& input) {
  const ReadStatus& status = input.status();
  std::vector<std::string> warnings = status.notices;
  if (input.kernel_symbols().hidden()) {
    warnings.emplace_back(
        "the device hid its kernel's addresses, so kernel code has no names; record as root after "
        "'sysctl kernel.kptr_restrict=1' on the device");
  }
  for (const auto& [what, count] : status.irregular) warnings.push_back(fmt::format("{}: {}", what, count));
  if (!status.complete) {
    warnings.push_back(fmt::format("the recording is {}{}{}; all that is whole was read",
                                   status.damaged ? "damaged" : "cut", status.cut_reason.empty() ? "" : ": ",
                                   status.cut_reason));
  }
  return warnings;
}

void print_warnings(const std::vector<std::string>& warnings) {
  for (const auto& warning : warnings) std::fprintf(stderr, "sonde: warning: %s\n", printable(warning).c_str());
}

}  // namespace sonde
