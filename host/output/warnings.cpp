#include "host/output/warnings.hpp"

#include <cstdio>

#include <fmt/core.h>

#include "common/abi/jit_map.hpp"
#include "common/base/text.hpp"
#include "host/model/record.hpp"
#include "host/output/cut_down_text.hpp"
#include "host/output/ranked_warnings.hpp"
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
  if (auto remedy = remedy_for(cut); !remedy.empty()) clauses.push_back(std::move(remedy));
  return clauses;
}

}  // namespace

std::string remedy_for(const CountedCut& cut) {
  if (cut.reason != CutReason::stack_too_short) return std::string{describe(cut.reason).remedy};
  constexpr std::uint32_t most_kib = 64;
  constexpr std::uint32_t room_for_fields_kib = 2;  // A sample's others come out of that.
  const auto enough_kib = cut.need.enough / 1024;
  const auto too_small_kib = (cut.need.too_small + 1023) / 1024;
  if (enough_kib > most_kib) {
    return fmt::format("the stack is {}K deep, and the kernel copies at most {}K", enough_kib, most_kib);
  }
  if (enough_kib != 0) return fmt::format("record with --stack-size {}K, which would have been enough", enough_kib);
  if (too_small_kib == 0) return "the kernel's copy stopped at a page that was not in memory";
  if (too_small_kib >= most_kib - room_for_fields_kib) return fmt::format("the kernel copies at most {}K", most_kib);
  return fmt::format("record with a --stack-size above {}K, or perf's --call-graph dwarf,SIZE", too_small_kib);
}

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
  if (losses.may_hold(StreamKind::tasks)) sentences.emplace_back(stale_tasks_warning);
  return sentences;
}

std::vector<RankedWarning> ranked_input_warnings(const Input& input) {
  const ReadStatus& status = input.status();
  std::vector<RankedWarning> warnings;
  warnings.reserve(status.notices.size());
  for (const auto& notice : status.notices) warnings.push_back({notice});
  if (input.kernel_symbols().hidden()) warnings.push_back({std::string{hidden_kernel_warning}});
  for (const auto& [what, count] : status.irregular) warnings.push_back({fmt::format("{}: {}", what, count)});
  if (status.packed && status.packed->is_cut_down()) {
    warnings.push_back({cut_down_warning(*status.packed), RankedWarning::affects_all});
  }
  if (!status.complete) {
    warnings.push_back(
        {fmt::format("the recording is {}{}{}; all that is whole was read", status.damaged ? "damaged" : "cut",
                     status.cut_reason.empty() ? "" : ": ", status.cut_reason),
         RankedWarning::affects_all});
  }
  return warnings;
}

std::vector<std::string> input_warnings(const Input& input) { return texts_of(ranked_input_warnings(input)); }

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

std::vector<std::string> doubt_clauses(const CountedDoubt& counted) {
  FileDoubt doubt = counted.doubt;
  const bool is_other_build =
      doubt.reason == UnknownReason::build_id_differs || doubt.reason == UnknownReason::kernel_differs;
  if (doubt.host_path.empty() && is_other_build) doubt.host_path = "the packer's file";
  if (!doubt.reason) {
    const bool is_jit_map = doubt.file && is_jit_memory(*doubt.file);
    return {fmt::format("{}: named from {}, which is unverified because {}", doubt_subject(counted), doubt.host_path,
                        is_jit_map ? "it may be another process's" : "no build ID was recorded")};
  }
  const ReasonText text = describe(*doubt.reason);
  std::vector<std::string> clauses{fmt::format("{}: {}", doubt_subject(counted), text.cause)};
  if (doubt.reason == UnknownReason::build_id_differs && doubt.build_id.empty()) {
    clauses.push_back(doubt.host_path + " has other content than the file that ran");
  } else if (doubt.reason == UnknownReason::build_id_differs || doubt.reason == UnknownReason::kernel_differs) {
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
