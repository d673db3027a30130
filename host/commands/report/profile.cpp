#include "host/commands/report/profile.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "host/commands/report/idle.hpp"
#include "host/output/short_name.hpp"
#include "host/pass/interner.hpp"

namespace sonde {
namespace {

struct PathHash {
  std::size_t operator()(const std::vector<NamedFrame>& path) const {
    std::uint64_t hash = path.size();
    for (const NamedFrame& frame : path) hash = hash_step(hash, frame.function);
    return static_cast<std::size_t>(hash);
  }
};

// Numbers the distinct paths of stacks. Keeps the reference.
class PathFinder {
 public:
  explicit PathFinder(const NamedStacks& named) : named_{named} {
    HashInterner<std::vector<NamedFrame>, PathHash> namings;
    naming_of_.reserve(named.places.size());
    for (const Place& place : named.places) naming_of_.push_back(namings.intern(place.frames));
  }

  // Nothing if `is_wanted` refuses the path.
  std::optional<std::uint32_t> number_of(const PlaceStack& stack, const auto& is_wanted) {
    // Most stacks differ from an earlier one only in instructions, and need not be spelt out.
    key_.resize(stack.places.size() + 1);
    std::ranges::transform(stack.places, key_.begin(), [this](std::uint32_t place) { return naming_of_[place]; });
    key_.back() = stack.cut ? named_.cut_marks.at(*stack.cut) : UINT32_MAX;
    const auto known = keys_.intern(key_);
    if (known == numbers_.size()) {
      named_.frames_of(stack, path_);
      numbers_.push_back(is_wanted(path_) ? std::optional{paths_.intern(path_)} : std::nullopt);
    }
    return numbers_[known];
  }

  std::vector<std::vector<NamedFrame>> take() { return paths_.take(); }

 private:
  struct KeyHash {
    std::size_t operator()(const std::vector<std::uint32_t>& key) const {
      return std::hash<std::string_view>{}({reinterpret_cast<const char*>(key.data()), key.size() * sizeof key[0]});
    }
  };

  const NamedStacks& named_;
  std::vector<std::uint32_t> naming_of_;  // By place. Places with the same frames have the same number.
  HashInterner<std::vector<std::uint32_t>, KeyHash> keys_;
  std::vector<std::optional<std::uint32_t>> numbers_;  // By key.
  HashInterner<std::vector<NamedFrame>, PathHash> paths_;
  std::vector<std::uint32_t> key_;
  std::vector<NamedFrame> path_;
};

// One counter's tables while they are being summed.
struct CounterSums {
  struct Self {
    Weight weight;
    std::map<std::uint32_t, Weight> inlined;
  };
  std::map<std::pair<std::uint32_t, std::uint32_t>, Self> rows;  // By threads and function.
  std::map<LineKey, Weight> lines;
  std::map<ThreadStack, Weight> stacks;

  void add(const StackTally& tally, const Place& innermost, ThreadStack stack) {
    Self& row = rows[{stack.threads, innermost.frames.front().function}];
    row.weight += tally.weight;
    if (innermost.frames.back().inlined) row.inlined[innermost.frames.back().function] += tally.weight;
    lines[{innermost.frames.back().function, innermost.lines.back()}] += tally.weight;
    stacks[stack] += tally.weight;
  }
};

// Tells idle samples from the others.
class IdleSorter {
 public:
  IdleSorter(Profile& profile, const NamedStacks& named) : profile_{profile}, named_{named} {}

  // Adds them to the counter's idle samples if they are such. Returns the group under which to list them, if any.
  std::optional<std::uint32_t> sort(const StackTally& tally, CounterProfile& counter) {
    if (!counter.timed && profile_.threads[tally.threads].pid != 0) return tally.threads;
    named_.frames_of(named_.stacks[tally.stack], path_);
    if (counter.timed && !waits_for_work(named_.functions, path_)) return tally.threads;
    const auto work = counter.timed ? IdleTaskWork::none : idle_task_work(named_.functions, path_);
    if (work == IdleTaskWork::interrupt || work == IdleTaskWork::other_task) {
      return counter.idle_is_apart ? group_for(work) : tally.threads;
    }
    counter.idle += tally.weight;
    if (work == IdleTaskWork::unknown) counter.idle_is_certain = false;
    return counter.idle_is_apart ? std::nullopt : std::optional{tally.threads};
  }

 private:
  std::uint32_t group_for(IdleTaskWork work) {
    const auto [known, is_new] = groups_.try_emplace(work, static_cast<std::uint32_t>(profile_.threads.size()));
    if (is_new) {
      profile_.threads.push_back({work == IdleTaskWork::interrupt ? "[interrupts]" : "[unknown]", 0});
      profile_.processes.emplace_back();
    }
    return known->second;
  }

  Profile& profile_;
  const NamedStacks& named_;
  std::map<IdleTaskWork, std::uint32_t> groups_;
  std::vector<NamedFrame> path_;
};

void add_totals(CounterProfile& counter, const StackTally& tally, const PlaceStack& stack) {
  const std::uint64_t samples = tally.weight.samples;
  counter.waits_into_losses += tally.waits_into_losses;
  counter.waits_at_end += tally.waits_at_end;
  if (stack.reaches_entry) counter.reach_entry += tally.weight;
  if (stack.cut) counter.cut += tally.weight;
  for (std::size_t i = 0; i < unwind_method_count; ++i) counter.frames_by_method[i] += samples * stack.methods[i];
}

std::vector<SelfRow> self_rows(const Profile& profile, const CounterSums& sums) {
  std::vector<SelfRow> rows;
  rows.reserve(sums.rows.size());
  for (const auto& [key, row] : sums.rows)
    rows.push_back({key.first, key.second, row.weight, largest_first(row.inlined)});
  std::ranges::sort(rows, [&](const SelfRow& a, const SelfRow& b) {
    return std::tie(b.weight, profile.threads[a.threads], profile.functions[a.function]) <
           std::tie(a.weight, profile.threads[b.threads], profile.functions[b.function]);
  });
  return rows;
}

std::vector<FunctionRow> function_rows(const Profile& profile, const CounterProfile& counter) {
  std::vector<FunctionRow> rows(profile.functions.size());
  std::vector<const void*> last_seen_in(rows.size());  // Recursion counts once.
  for (const auto& stack : counter.stacks) {
    const std::vector<NamedFrame>& path = profile.paths[stack.what.path];
    rows[path.back().function].self += stack.weight;
    for (const NamedFrame& frame : path) {
      FunctionRow& row = rows[frame.function];
      row.function = frame.function;
      row.inlined = row.inlined && frame.inlined;
      if (std::exchange(last_seen_in[frame.function], &stack) != &stack) row.total += stack.weight;
    }
  }
  std::erase_if(rows, [](const FunctionRow& row) { return row.total.samples == 0; });
  // Among equals a caller comes first, since places are numbered from the innermost.
  std::ranges::sort(rows, std::greater{}, [](const FunctionRow& row) { return std::pair{row.total, row.function}; });
  return rows;
}

}  // namespace

std::vector<bool> are_called(const std::vector<Function>& functions, std::string_view name) {
  std::vector<bool> called;
  called.reserve(functions.size());
  for (const Function& function : functions) {
    const std::string& label = function.label;
    called.push_back((label.starts_with(name) && (label.size() == name.size() || label[name.size()] == '(')) ||
                     short_name(label) == name);
  }
  return called;
}

void fill_tables(Profile& profile, const NamedStacks& named, const std::vector<StackTally>& tallies,
                 const std::optional<std::string>& symbol, bool sets_idle_apart) {
  profile.processes.resize(profile.threads.size());
  for (CounterProfile& counter : profile.counters) counter.idle_is_apart = sets_idle_apart;
  std::vector<CounterSums> sums(profile.counters.size());
  std::vector<Weighed<std::uint32_t>> in_events;  // Of all counters, so in a unit of 1.
  in_events.reserve(tallies.size());
  PathFinder paths{named};
  IdleSorter idle{profile, named};
  const auto called = symbol ? are_called(named.functions, *symbol) : std::vector<bool>{};
  const auto is_symbol = [&](const NamedFrame& frame) -> bool { return called[frame.function]; };
  const auto is_wanted = [&](const auto& path) { return !symbol || std::ranges::any_of(path, is_symbol); };
  for (const StackTally& tally : tallies) {
    if (tally.weight.samples == 0) continue;
    const PlaceStack& stack = named.stacks[tally.stack];
    const auto path = paths.number_of(stack, is_wanted);
    if (!path) continue;
    profile.counters[tally.counter].weight += tally.weight;
    const auto threads = idle.sort(tally, profile.counters[tally.counter]);
    if (!threads) continue;
    add_totals(profile.counters[tally.counter], tally, stack);
    sums[tally.counter].add(tally, named.places[stack.places.front()], {*threads, *path});
    for (const SampleTime& moment : tally.moments)
      profile.counters[tally.counter].moments.emplace_back(ThreadStack{*threads, *path}, moment);
    const std::uint64_t unit = profile.counters[tally.counter].unit;
    in_events.push_back({tally.stack, {std::min(tally.weight.amount, UINT64_MAX / unit) * unit, tally.weight.samples}});
  }
  profile.shortfalls = count_shortfalls(named, in_events);
  profile.paths = paths.take();
  profile.functions = named.functions;
  for (const auto& [reason, mark] : named.cut_marks) profile.cut_reasons[mark] = reason;
  profile.source_files = named.source_files;
  profile.symbol_warnings = named.warnings;

  for (std::size_t i = 0; i < sums.size(); ++i) {
    CounterProfile& counter = profile.counters[i];
    counter.rows = self_rows(profile, sums[i]);
    counter.lines = largest_first(sums[i].lines);
    counter.stacks = in_key_order(sums[i].stacks);
    counter.functions = function_rows(profile, counter);
    std::ranges::stable_sort(counter.moments, {}, [](const auto& timed) { return timed.second.from_ns; });
  }
  std::erase_if(profile.counters, [](const CounterProfile& counter) { return counter.weight.samples == 0; });
}

}  // namespace sonde
