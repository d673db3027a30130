#include "host/output/warnings.hpp"

#include <cstdio>

#include <fmt/core.h>

#include "common/base/text.hpp"
#include "host/model/names.hpp"
#include "host/output/wording.hpp"

namespace sonde {

std::vector<std::string> loss_phrases(const LossTally& losses) {
  std::vector<std::string> phrases;
  for (const auto& [kind, sum] : losses.kinds()) {
    const auto amount = LossFigure{sum.type, sum.count, sum.uncounted_gaps == 0}.text();
    phrases.push_back(fmt::format("{} in {}: {}", amount, count_text(sum.gaps, "gaps"), explanation_of(kind.second)));
  }
  return phrases;
}

std::vector<std::string> loss_sentences(const LossTally& losses) {
  auto sentences = loss_phrases(losses);
  for (auto& sentence : sentences) sentence.insert(0, "lost ");
  if (losses.may_hold_task_records()) sentences.emplace_back(stale_tasks_warning);
  return sentences;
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

std::vector<std::string> payload_warnings(std::uint64_t without_format, std::uint64_t damaged) {
  std::vector<std::string> warnings;
  if (without_format > 0) warnings.push_back(fmt::format("events with no format: {}", without_format));
  if (damaged > 0) warnings.push_back(fmt::format("events with a damaged payload: {}", damaged));
  return warnings;
}

void add_warnings(std::vector<std::string>& warnings, const std::vector<std::string>& more,
                  const std::string& opening) {
  for (const auto& warning : more) warnings.push_back(opening + warning);
}

void print_warnings(const std::vector<std::string>& warnings, const std::string& opening) {
  for (const auto& warning : warnings)
    std::fprintf(stderr, "sonde: warning: %s\n", printable(opening + warning).c_str());
}

std::string timeline_limit_sentence(std::uint64_t limit, std::uint64_t last_ns) {
  return fmt::format(
      "the timeline ends early, at its limit of {0} events and samples; see the rest with --from {1}, or raise "
      "--timeline-limit",
      limit, seconds_text(last_ns));
}

std::string filtered_switches_sentence() {
  return "only some threads' switches were recorded, so what looks idle may be other threads, whose delays are not "
         "known; record the whole device (no --pid, or --all with a command)";
}

}  // namespace sonde
