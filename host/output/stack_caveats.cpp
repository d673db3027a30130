#include "host/output/stack_caveats.hpp"

#include <fmt/core.h>

#include "common/base/text.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

std::string doubt_subject(const CountedDoubt& counted) {
  const auto where = counted.doubt.file ? " in " + *counted.doubt.file : "";
  const auto samples = counted.innermost.samples;
  if (counted.stacks.samples == samples) return count_text(samples, "samples") + where;
  const auto innermost = samples > 0 ? fmt::format(", {} innermost", samples) : "";
  return fmt::format("{} with a frame{}{}", count_text(counted.stacks.samples, "samples"), where, innermost);
}

std::vector<std::string> cut_clauses(const CountedCut& cut) {
  const ReasonText text = describe(cut.reason);
  std::vector<std::string> clauses{fmt::format("{}{} [cut: {}]: {}", count_text(cut.weight.samples, "stacks"),
                                               cut.file ? " in " + *cut.file : "", text.name, text.cause)};
  if (!text.remedy.empty()) clauses.emplace_back(text.remedy);
  return clauses;
}

}  // namespace

std::vector<std::string> doubt_clauses(const CountedDoubt& counted) {
  const FileDoubt& doubt = counted.doubt;
  if (!doubt.reason) {
    return {fmt::format("{}: named from {}, which is unverified because no build ID was recorded",
                        doubt_subject(counted), doubt.host_path)};
  }
  const ReasonText text = describe(*doubt.reason);
  std::vector<std::string> clauses{fmt::format("{}: {}", doubt_subject(counted), text.cause)};
  if (doubt.reason == UnknownReason::build_id_differs || doubt.reason == UnknownReason::kernel_differs) {
    clauses.push_back(fmt::format("the device ran build ID {}", doubt.build_id));
    clauses.push_back(
        fmt::format("{} has {}", doubt.host_path, doubt.host_build_id.empty() ? "none" : doubt.host_build_id));
  } else if (!doubt.host_path.empty()) {
    clauses.push_back("looked in " + doubt.host_path);
  } else if (!doubt.build_id.empty()) {
    clauses.push_back("its build ID is " + doubt.build_id);
  }
  if (!text.remedy.empty()) clauses.emplace_back(text.remedy);
  return clauses;
}

std::vector<ShortfallList> shortfall_lists(const Shortfalls& shortfalls) {
  std::vector<ShortfallList> lists{{"Unverified", "", {}}, {"Unknown", "no name for ", {}}, {"Cut stacks", "", {}}};
  for (const auto& doubt : shortfalls.unverified) lists[0].entries.push_back(doubt_clauses(doubt));
  for (const auto& doubt : shortfalls.unknown) lists[1].entries.push_back(doubt_clauses(doubt));
  for (const auto& cut : shortfalls.cuts) lists[2].entries.push_back(cut_clauses(cut));
  std::erase_if(lists, [](const ShortfallList& list) { return list.entries.empty(); });
  return lists;
}

std::vector<std::string> shortfall_sentences(const Shortfalls& shortfalls) {
  std::vector<std::string> sentences;
  for (const ShortfallList& list : shortfall_lists(shortfalls)) {
    for (const auto& clauses : list.entries) sentences.push_back(std::string{list.opening} + join(clauses, "; "));
  }
  return sentences;
}

std::vector<std::string> stack_caveats(const NamedStacks& named, const std::vector<std::uint64_t>& samples) {
  std::vector<Weighed<std::uint32_t>> stacks;
  for (std::uint32_t stack = 0; stack < samples.size(); ++stack) {
    if (samples[stack] > 0) stacks.push_back({stack, {samples[stack], samples[stack]}});
  }
  auto caveats = shortfall_sentences(count_shortfalls(named, stacks));
  add_warnings(caveats, named.warnings);
  return caveats;
}

}  // namespace sonde
