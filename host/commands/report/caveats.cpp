// What a profile lacks, as a few warnings that can be ranked: one for each cause, however many files it concerns.
#include <algorithm>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "common/abi/jit_map.hpp"
#include "common/base/text.hpp"
#include "host/commands/report/output.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

// The part of a counter's samples that one cause touches.
struct Extent {
  std::uint64_t self = 0;
  std::uint64_t total = 0;
  std::uint64_t cut = 0;
  const void* last_seen_in = nullptr;
};

struct DoubtCause {
  std::optional<UnknownReason> reason;  // Nothing for names that are unverified.
  bool is_jit_map = false;              // Those came from a map on the host.

  static DoubtCause of(std::optional<UnknownReason> why, const std::optional<std::string>& file) {
    return {why, !why && file && is_jit_memory(*file)};
  }
  bool is_mild() const { return !reason || reason == UnknownReason::no_symbol; }
  friend auto operator<=>(const DoubtCause&, const DoubtCause&) = default;
};

struct Extents {
  std::map<DoubtCause, Extent> doubts;
  std::map<CutReason, Extent> cuts;
};

Extents extents_in(const Profile& profile, const CounterProfile& counter) {
  Extents extents;
  std::vector<Extent*> extent_of(profile.functions.size());
  for (const FunctionRow& row : counter.functions) {
    const Function& function = profile.functions[row.function];
    if (!function.reason && !function.unverified) continue;
    extent_of[row.function] = &extents.doubts[DoubtCause::of(function.reason, function.file)];
  }
  for (const auto& stack : counter.stacks) {
    const std::vector<NamedFrame>& path = profile.paths[stack.what.path];
    const auto amount = stack.weight.amount;
    for (const NamedFrame& frame : path) {
      Extent* extent = extent_of[frame.function];
      if (extent != nullptr && std::exchange(extent->last_seen_in, &stack) != &stack) extent->total += amount;
    }
    if (Extent* extent = extent_of[path.back().function]) extent->self += amount;
    const auto cut = profile.cut_reasons.find(path.front().function);
    if (cut == profile.cut_reasons.end()) continue;
    // A missing file costs both names and callers, and one remedy brings both.
    const auto last = path[1].function;
    const auto reason = profile.functions[last].reason;
    const bool lacks_file = cut->second == CutReason::no_file && reason && reason != UnknownReason::no_symbol;
    (lacks_file ? *extent_of[last] : extents.cuts[cut->second]).cut += amount;
  }
  // So it does for the stacks that end just before such a file.
  const auto most = std::ranges::max_element(extents.doubts, {}, [](const auto& each) { return each.second.cut; });
  if (most != extents.doubts.end() && most->second.cut > 0) {
    if (const auto rest = extents.cuts.extract(CutReason::no_file)) most->second.cut += rest.mapped().cut;
  }
  return extents;
}

// A sample without a name is lost to the answer, one with a cut stack half, and one with an unnamed caller less.
// A stripped function is still told from the others by its address, and an unverified name is most often right.
std::int64_t harm_of(const Extent& extent, bool is_mild, std::uint64_t whole) {
  const auto self = share_of(extent.self, whole);
  const auto callers = share_of(extent.total, whole) - self;
  const auto names = is_mild ? self / 5 + callers / 100 : self + callers / 5;
  return std::min(std::max(names, share_of(extent.cut, whole) / 2), RankedWarning::affects_all - 1);
}

// " in libc.so.6, player and 3 more files".
std::string files_phrase(const std::vector<std::optional<std::string>>& files) {
  constexpr std::size_t most_named = 2;
  constexpr std::size_t longest_name = 32;
  std::set<std::string_view> seen;
  std::vector<std::string> names;
  for (const auto& file : files) {
    if (!file || !seen.insert(*file).second || names.size() == most_named) continue;
    names.push_back(fitted(file->substr(file->rfind('/') + 1), longest_name));
  }
  if (names.empty()) return "";
  if (seen.size() == names.size()) return " in " + join(names, " and ");
  return fmt::format(" in {} and {}", join(names, ", "), count_text(seen.size() - names.size(), "more files"));
}

std::string with_remedy(std::string text, std::string_view remedy) {
  return remedy.empty() ? text : text.append("; ").append(remedy);
}

// No path of this machine is named, so that a recording gives the same words on every host.
std::string doubt_warning(const Shortfalls& shortfalls, DoubtCause key, bool cuts, const std::string& figures) {
  if (key.is_jit_map) {
    return fmt::format(
        "the names of JIT code ({}) are unverified, because the map on this host may be another process's", figures);
  }
  const auto cause = key.reason;
  std::vector<CountedDoubt> doubts = cause ? shortfalls.unknown : shortfalls.unverified;
  std::erase_if(doubts, [&](const CountedDoubt& counted) {
    return DoubtCause::of(counted.doubt.reason, counted.doubt.file) != key;
  });
  std::ranges::stable_sort(doubts, std::greater{}, [](const CountedDoubt& each) { return each.innermost.samples; });
  std::vector<std::optional<std::string>> files;
  files.reserve(doubts.size());
  for (const CountedDoubt& counted : doubts) files.push_back(counted.doubt.file);
  const auto subject = fmt::format("{} ({})", files_phrase(files), figures);
  if (!cause) return fmt::format("the names{} are unverified, because no build ID was recorded", subject);
  if (cause == UnknownReason::kernel_hidden) return fmt::format("no names{}: {}", subject, hidden_kernel_warning);

  const ReasonText reason = describe(*cause);
  if (cause == UnknownReason::no_symbol) return with_remedy("functions without symbols" + subject, reason.remedy);
  auto text = fmt::format("no names{}{}: {}", cuts ? " or callers" : "", subject, reason.cause);
  if ((cause == UnknownReason::build_id_differs || cause == UnknownReason::kernel_differs) && doubts.size() == 1) {
    if (!doubts[0].doubt.build_id.empty()) text += "; the device ran build ID " + doubts[0].doubt.build_id;
  }
  return with_remedy(text, reason.remedy);
}

std::string cut_warning(const Shortfalls& shortfalls, CutReason cause, const std::string& share) {
  std::vector<std::optional<std::string>> files;
  CountedCut joined{cause, {}, {}};
  for (const CountedCut& cut : shortfalls.cuts) {
    if (cut.reason != cause) continue;
    files.push_back(cut.file);
    joined.need.include(cut.need);
  }
  const ReasonText reason = describe(cause);
  return with_remedy(
      fmt::format("stacks end early{} ({}) [cut: {}]: {}", files_phrase(files), share, reason.name, reason.cause),
      remedy_for(joined));
}

// Each cause is told by the counter that it harms most.
void add_shortfall_warnings(const Profile& profile, std::span<const CounterProfile> counters,
                            std::vector<RankedWarning>& warnings) {
  std::map<DoubtCause, RankedWarning> doubts;
  std::map<CutReason, RankedWarning> cuts;
  const auto keep_worse = [](auto& known, const auto& cause, RankedWarning warning) {
    const auto entry = known.try_emplace(cause, warning).first;
    if (warning.harm > entry->second.harm) entry->second = std::move(warning);
  };
  for (const CounterProfile& counter : counters) {
    const auto percent = [&](std::uint64_t amount) { return percent_text(share_of(amount, counter.weight.amount)); };
    const auto of_counter = counters.size() > 1 ? " of " + fitted(counter.name, 32) : "";
    const Extents extents = extents_in(profile, counter);
    for (const auto& [cause, extent] : extents.doubts) {
      const auto figures = fmt::format("{} self, {} total{}", percent(extent.self), percent(extent.total), of_counter);
      keep_worse(doubts, cause,
                 {doubt_warning(profile.shortfalls, cause, extent.cut > 0, figures),
                  harm_of(extent, cause.is_mild(), counter.listed().amount)});
    }
    for (const auto& [cause, extent] : extents.cuts) {
      keep_worse(cuts, cause,
                 {cut_warning(profile.shortfalls, cause, percent(extent.cut) + of_counter),
                  harm_of(extent, false, counter.listed().amount)});
    }
  }
  if (doubts.contains(DoubtCause{UnknownReason::kernel_hidden})) {
    std::erase_if(warnings, [](const RankedWarning& warning) { return warning.text == hidden_kernel_warning; });
  }
  for (auto& entry : doubts) warnings.push_back(std::move(entry.second));
  for (auto& entry : cuts) warnings.push_back(std::move(entry.second));
}

std::int64_t harm_of(StreamKind kind, const LossTally::Sum& sum, const Profile& profile) {
  const Summary& recording = profile.recording;
  const bool loses_events = kind == StreamKind::events && profile.timeline;
  if (loses_events || may_hold(kind, StreamKind::samples)) {
    const auto lost = std::min(sum.count, UINT64_MAX / 2);
    const auto share = share_of(lost, lost + (loses_events ? recording.events : recording.samples));
    return std::max(share, sum.uncounted_gaps > 0 || kind == StreamKind::frames ? RankedWarning::may_affect
                                                                                : RankedWarning::affects_little);
  }
  // A lost stack copy is counted as a cut.
  const bool misleads = kind == StreamKind::tasks || kind == StreamKind::resumes;
  return misleads ? RankedWarning::may_affect : RankedWarning::affects_little;
}

void add_loss_warnings(const Profile& profile, std::vector<RankedWarning>& warnings) {
  const auto phrases = loss_phrases(profile.recording.losses);
  auto phrase = phrases.begin();
  for (const auto& [key, sum] : profile.recording.losses.kinds()) {
    RankedWarning warning{"lost " + *phrase++, harm_of(key.first, sum, profile)};
    if (may_hold(key.first, StreamKind::tasks)) {
      warning = {with_remedy(warning.text, stale_tasks_warning), std::max(warning.harm, RankedWarning::may_affect)};
    }
    warnings.push_back(std::move(warning));
  }
}

}  // namespace

std::vector<RankedWarning> ranked_caveats(const Report& report, std::span<const CounterProfile> counters) {
  std::vector<RankedWarning> warnings = report.warnings;
  add_loss_warnings(report.profile, warnings);
  add_shortfall_warnings(report.profile, counters, warnings);
  return warnings;
}

std::vector<RankedWarning> ranked_symbol_warnings(const Profile& profile, std::span<const CounterProfile> counters) {
  if (profile.symbol_warnings.empty()) return {};
  std::int64_t worst = RankedWarning::may_affect;
  for (const CounterProfile& counter : counters) {
    const Extents extents = extents_in(profile, counter);
    const auto whole = counter.listed().amount;
    for (const auto& [cause, extent] : extents.doubts) {
      if (cause.reason) worst = std::max(worst, harm_of(extent, cause.is_mild(), whole));
    }
    if (const auto cut = extents.cuts.find(CutReason::no_file); cut != extents.cuts.end()) {
      worst = std::max(worst, harm_of(cut->second, false, whole));
    }
  }
  std::vector<RankedWarning> warnings;
  warnings.reserve(profile.symbol_warnings.size());
  // Those about single files can be many, and must not push out the warning that they explain.
  for (const auto& text : profile.symbol_warnings)
    warnings.push_back({text, text.starts_with("--sysroot ") ? worst + 1 : worst});
  return warnings;
}

std::vector<std::string> report_caveats(const Profile& profile) {
  auto caveats = loss_sentences(profile.recording.losses);
  add_warnings(caveats, shortfall_sentences(profile.shortfalls));
  return caveats;
}

}  // namespace sonde
