#include "host/commands/report/diff.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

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

}  // namespace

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
