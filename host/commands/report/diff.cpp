#include "host/commands/report/diff.hpp"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "host/output/wording.hpp"

namespace sonde {
namespace {

struct SymbolSums {
  Weight self;
  Weight total;
  const void* last_seen_in = nullptr;
};
using SumsBySymbol = std::map<std::pair<std::string_view, bool>, std::array<SymbolSums, 2>>;

// Summed from the stacks, since two files' functions of one name can be in one stack.
void add_side(SumsBySymbol& symbols, std::size_t side, const Profile& profile, const CounterProfile& counter) {
  std::vector<SymbolSums*> sums(profile.functions.size());
  for (const FunctionRow& row : counter.functions) {
    const Function& function = profile.functions[row.function];
    sums[row.function] = &symbols[{function.label, function.kind == Function::Kind::kernel}][side];
    sums[row.function]->self += row.self;
  }
  for (const auto& stack : counter.stacks) {
    for (const NamedFrame& frame : profile.paths[stack.what.path]) {
      SymbolSums& sum = *sums[frame.function];
      if (std::exchange(sum.last_seen_in, &stack) != &stack) sum.total += stack.weight;
    }
  }
}

Shares shares_in(const SymbolSums& sums, const CounterProfile& counter) {
  return {share_of(sums.self.amount, counter.weight.amount), share_of(sums.total.amount, counter.weight.amount)};
}

std::string base_name_of(const Function& function) { return function.file->substr(function.file->rfind('/') + 1); }

// By the last part of the files' paths. An empty build is an unknown one.
std::map<std::string, std::set<Bytes>> builds_by_name(const Profile& profile) {
  std::map<std::string, std::set<Bytes>> builds;
  for (const Function& function : profile.functions) {
    if (function.kind != Function::Kind::user || !function.file) continue;
    const auto known = profile.builds.find(function.file_id);
    builds[base_name_of(function)].insert(known != profile.builds.end() ? known->second : Bytes{});
  }
  return builds;
}

// Adds to `joined` those of the files that had such labels. Returns the largest share of a counter that fell in them.
std::int64_t join_addresses(Profile& profile, const std::set<std::string>& files, std::set<std::string>& joined) {
  std::vector<bool> is_joined(profile.functions.size());
  for (std::size_t i = 0; i < profile.functions.size(); ++i) {
    Function& function = profile.functions[i];
    if (function.reason != UnknownReason::no_symbol || !function.file) continue;
    const auto name = base_name_of(function);
    if (!files.contains(name) || !function.label.starts_with(name + "+0x")) continue;
    function.label = fmt::format("[{}]", name);
    joined.insert(function.label);
    is_joined[i] = true;
  }
  std::int64_t most = 0;
  for (const CounterProfile& counter : profile.counters) {
    Weight self;
    for (const FunctionRow& row : counter.functions) {
      if (is_joined[row.function]) self += row.self;
    }
    most = std::max(most, share_of(self.amount, counter.weight.amount));
  }
  return most;
}

}  // namespace

std::optional<RankedWarning> join_unpaired_addresses(Profile& before, Profile& after) {
  const auto old_builds = builds_by_name(before);
  std::set<std::string> files;
  for (const auto& [name, builds] : builds_by_name(after)) {
    const auto old = old_builds.find(name);
    if (old != old_builds.end() && (old->second != builds || builds.begin()->empty())) files.insert(name);
  }
  std::set<std::string> joined;
  const auto share_before = join_addresses(before, files, joined);
  const auto share_after = join_addresses(after, files, joined);
  if (joined.empty()) return std::nullopt;
  const auto more = joined.size() > 1 ? ", and so in " + count_text(joined.size() - 1, "more files") : "";
  return RankedWarning{
      fmt::format("functions without symbols are joined as {}{}: addresses pair only within one build, "
                  "and the build before differs or is not known",
                  *joined.begin(), more),
      std::max({share_before, share_after, RankedWarning::affects_little})};
}

std::vector<CounterDiff> diff_profiles(const Profile& before, const Profile& after) {
  std::vector<CounterDiff> diffs;
  for (const CounterProfile& counter : after.counters) {
    const auto old = std::ranges::find_if(before.counters, [&](const CounterProfile& each) {
      return each.name == counter.name && each.timed == counter.timed;
    });
    if (old != before.counters.end()) diffs.push_back({&*old, &counter, {}});
  }
  if (diffs.empty() && before.counters.size() == 1 && after.counters.size() == 1 &&
      before.counters[0].timed == after.counters[0].timed) {
    diffs.push_back({before.counters.data(), after.counters.data(), {}});
  }
  for (CounterDiff& diff : diffs) {
    SumsBySymbol symbols;
    add_side(symbols, 0, before, *diff.before);
    add_side(symbols, 1, after, *diff.after);
    for (const auto& [key, sums] : symbols) {
      diff.changes.push_back(
          {std::string{key.first}, key.second, shares_in(sums[0], *diff.before), shares_in(sums[1], *diff.after)});
    }
    std::ranges::stable_sort(diff.changes, std::greater{}, [](const SymbolChange& change) {
      return std::pair{std::abs(change.after.self - change.before.self),
                       std::abs(change.after.total - change.before.total)};
    });
  }
  return diffs;
}

}  // namespace sonde
