#include <algorithm>

#include "host/commands/sched/schedule.hpp"

namespace sonde {
namespace {

using DelayRows = std::vector<const Timeline::Delay*>;

// Whatever holds up a real-time thread holds up the ordinary ones on its CPU for longer. That is one incident.
const Timeline::Delay* incident_of(const Timeline::Delay& delay, const DelayRows& real_time) {
  if (is_real_time(delay.priority)) return &delay;
  for (const auto* other : real_time) {
    if (length_of(*other) <= length_of(delay) / 2) break;
    const bool covers_most = overlap_of(*other, delay.from_ns, delay.to_ns) > length_of(delay) / 2;
    if (covers_most && length_of(*other) <= length_of(delay) && other->queued_cpu == delay.queued_cpu) {
      return other;
    }
  }
  return &delay;
}

// The time that a delay spent in one CPU's queue.
struct QueueSpan {
  std::uint32_t cpu = 0;
  std::uint64_t from_ns = 0;
  std::uint64_t to_ns = 0;
};

using QueueSpans = std::vector<QueueSpan>;

std::map<std::uint32_t, QueueSpans> spans_by_cpu(const Timeline::Delay& delay) {
  std::map<std::uint32_t, QueueSpans> spans;
  QueueSpan span{delay.queued_cpu, delay.from_ns, delay.to_ns};
  for (const auto& move : delay.moves) {
    const auto moved_ns = std::clamp(move.time_ns, span.from_ns, span.to_ns);
    spans[span.cpu].push_back({span.cpu, span.from_ns, moved_ns});
    span = {move.cpu, moved_ns, delay.to_ns};
  }
  spans[span.cpu].push_back(span);
  return spans;
}

// Divides the spans on one CPU among the threads and interrupts that had it.
class HolderTally {
 public:
  HolderTally(const Timeline& timeline, const ScheduleIndex& index, std::uint32_t cpu, const QueueSpans& spans)
      : timeline_{timeline}, index_{index}, cpu_{index.cpus[cpu]}, unseen_{cpu, std::nullopt, std::nullopt, 0, 1} {
    for (const auto& span : spans) {
      span_ = span;
      unseen_.time_ns += span.to_ns - span.from_ns;
      add_slices();
      add_interrupts();
    }
  }

  void move_into(std::vector<Holder>& holders) {
    for (auto& [thread, holder] : threads_) holders.push_back(std::move(holder));
    for (auto& [key, holder] : interrupts_) holders.push_back(std::move(holder));
    if (unseen_.time_ns != 0) holders.push_back(std::move(unseen_));
  }

 private:
  using RowPlace = std::vector<std::uint32_t>::const_iterator;

  template <class Row>
  static RowPlace first_after(const std::vector<std::uint32_t>& rows, const std::vector<Row>& table,
                              std::uint64_t time_ns) {
    return std::ranges::upper_bound(rows, time_ns, {}, [&](std::uint32_t row) { return table[row].from_ns; });
  }

  static void transfer(Holder& from, Holder& to, std::uint64_t time_ns) {
    time_ns = std::min(time_ns, from.time_ns);
    from.time_ns -= time_ns;
    to.time_ns += time_ns;
    ++to.count;
  }

  void add_slices() {
    auto row = first_after(cpu_.slices, timeline_.slices, span_.from_ns);
    if (row != cpu_.slices.begin()) --row;
    for (; row != cpu_.slices.end() && timeline_.slices[*row].from_ns < span_.to_ns; ++row) {
      const auto& slice = timeline_.slices[*row];
      const auto time_ns = overlap_of(slice, span_.from_ns, span_.to_ns);
      if (time_ns == 0) continue;
      transfer(unseen_, threads_.try_emplace(slice.thread, Holder{span_.cpu, *row, {}}).first->second, time_ns);
    }
  }

  void add_interrupts() {
    auto row = first_after(cpu_.interrupts, timeline_.interrupts, span_.from_ns);
    // Those under way at the start are the last one that began, and the ones around it.
    std::vector<std::uint32_t> under_way;
    auto outer = row == cpu_.interrupts.begin() ? std::nullopt : std::optional{*std::prev(row)};
    for (; outer; outer = index_.interrupted[*outer]) under_way.push_back(*outer);
    std::for_each(under_way.rbegin(), under_way.rend(), [&](std::uint32_t each) { add_interrupt(each); });
    for (; row != cpu_.interrupts.end() && timeline_.interrupts[*row].from_ns < span_.to_ns; ++row) add_interrupt(*row);
  }

  void add_interrupt(std::uint32_t row) {
    const auto& interrupt = timeline_.interrupts[row];
    const auto time_ns = overlap_of(interrupt, span_.from_ns, span_.to_ns);
    if (time_ns == 0) return;
    const auto outer = index_.interrupted[row];
    Holder& host = outer ? interrupt_holder(*outer) : thread_at(std::max(interrupt.from_ns, span_.from_ns));
    transfer(host, interrupt_holder(row), time_ns);
  }

  Holder& interrupt_holder(std::uint32_t row) {
    const auto& interrupt = timeline_.interrupts[row];
    return interrupts_.try_emplace({interrupt.kind, interrupt.number, interrupt.name}, Holder{span_.cpu, {}, row})
        .first->second;
  }

  Holder& thread_at(std::uint64_t time_ns) {
    const auto later = first_after(cpu_.slices, timeline_.slices, time_ns);
    if (later == cpu_.slices.begin()) return unseen_;
    const auto& slice = timeline_.slices[*std::prev(later)];
    const auto holder = threads_.find(slice.thread);
    return slice.to_ns > time_ns && holder != threads_.end() ? holder->second : unseen_;
  }

  const Timeline& timeline_;
  const ScheduleIndex& index_;
  const ScheduleIndex::Cpu& cpu_;
  QueueSpan span_;
  std::map<Timeline::ThreadIndex, Holder> threads_;
  std::map<std::tuple<Timeline::Interrupt::Kind, std::int32_t, Timeline::TextIndex>, Holder> interrupts_;
  Holder unseen_;
};

// Tallies the samples of each thread that held the CPU. A tally's `threads` is its holder's place in `owners`.
void tally_samples(const Timeline& timeline, const QueueSpans& spans, const std::vector<TimedStack>& samples,
                   std::vector<Holder>& holders, std::vector<Holder*>& owners, std::vector<StackTally>& tallies) {
  std::map<Timeline::ThreadIndex, std::map<std::uint32_t, std::uint64_t>> counts;
  for (const auto& span : spans) {
    for (auto sample = std::ranges::lower_bound(samples, span.from_ns, {}, &TimedStack::time_ns);
         sample != samples.end() && sample->time_ns < span.to_ns; ++sample) {
      ++counts[sample->thread][sample->stack];
    }
  }
  for (Holder& holder : holders) {
    if (!holder.slice || holder.cpu != spans.front().cpu) continue;
    for (const auto& [stack, count] : counts[timeline.slices[*holder.slice].thread]) {
      tallies.push_back({0, static_cast<std::uint32_t>(owners.size()), stack, {count, count}});
    }
    owners.push_back(&holder);
  }
}

}  // namespace

std::vector<ExplainedDelay> choose_worst(const Schedule& schedule, const std::vector<bool>& chosen, std::size_t count) {
  if (count == 0) return {};
  DelayRows longest;
  for (const auto& delay : schedule.timeline.delays) {
    const bool is_in_range = overlap_of(delay, schedule.from_ns, schedule.to_ns) != 0;
    if (is_in_range && chosen[delay.thread] && !delay.crosses_loss) longest.push_back(&delay);
  }
  std::ranges::stable_sort(longest, std::greater{}, [](const auto* delay) { return length_of(*delay); });
  DelayRows real_time;
  for (const auto* delay : longest) {
    if (is_real_time(delay->priority) && real_time.size() < count) real_time.push_back(delay);
  }

  std::vector<ExplainedDelay> worst;
  std::map<const Timeline::Delay*, std::size_t> places;
  auto shortest_ns = UINT64_MAX;  // Of the chosen incidents' own delays. None that waits behind one is shorter.
  for (const auto* delay : longest) {
    if (worst.size() == count && length_of(*delay) < shortest_ns) break;
    const auto* incident = incident_of(*delay, real_time);
    if (!places.contains(incident)) {
      if (worst.size() == count) continue;
      places.emplace(incident, worst.size());
      worst.push_back({*incident});
      shortest_ns = std::min(shortest_ns, length_of(*incident));
    }
    if (incident != delay) worst[places.at(incident)].also_waiting.push_back(*delay);
  }
  return worst;
}

void explain_worst(Schedule& schedule, const ScheduleIndex& index, const StacksByCpu& stacks,
                   const NamedStacks& named) {
  std::vector<Holder*> owners;
  std::vector<StackTally> tallies;
  for (ExplainedDelay& explained : schedule.worst) {
    const auto spans = spans_by_cpu(explained.delay);
    for (const auto& [cpu, list] : spans) HolderTally{schedule.timeline, index, cpu, list}.move_into(explained.holders);
    std::ranges::stable_sort(explained.holders, std::greater{}, &Holder::time_ns);
    for (const auto& [cpu, list] : spans) {
      tally_samples(schedule.timeline, list, stacks[cpu], explained.holders, owners, tallies);
    }
  }
  Profile& profile = schedule.profile;
  profile.threads.resize(owners.size());
  profile.counters.resize(1);
  fill_tables(profile, named, tallies, std::nullopt);
  for (const auto& counter : profile.counters) {
    for (const auto& row : counter.stacks)
      owners[row.what.threads]->stacks.push_back({row.what.path, row.weight.samples});
  }
  for (Holder* holder : owners) std::ranges::stable_sort(holder->stacks, std::greater{}, &Holder::SampledPath::samples);
}

}  // namespace sonde
