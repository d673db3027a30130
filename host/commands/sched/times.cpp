#include <algorithm>
#include <numeric>

#include "host/commands/sched/schedule.hpp"

namespace sonde {
namespace {

std::uint64_t next_bucket_bound(std::uint64_t bound_ns) {
  if (bound_ns > UINT64_MAX / 3) return UINT64_MAX;
  auto digit = bound_ns;
  while (digit >= 10) digit /= 10;
  return digit == 2 ? bound_ns / 2 * 5 : bound_ns * 2;
}

Durations durations_of(std::vector<std::uint64_t> lengths) {
  Durations durations;
  if (lengths.empty()) return durations;
  std::ranges::sort(lengths);
  const auto percentile = [&](std::uint64_t percent) {
    return lengths[static_cast<std::size_t>((lengths.size() * percent + 99) / 100 - 1)];
  };
  durations = {lengths.size(),
               std::accumulate(lengths.begin(), lengths.end(), std::uint64_t{0}),
               percentile(50),
               percentile(90),
               percentile(99),
               lengths.back(),
               {}};
  Durations::Bucket bucket{0, 1000};
  for (auto start = lengths.begin(); start != lengths.end();) {
    const auto end =
        bucket.below_ns == UINT64_MAX ? lengths.end() : std::lower_bound(start, lengths.end(), bucket.below_ns);
    bucket.count = static_cast<std::uint64_t>(end - start);
    if (bucket.count != 0) durations.histogram.push_back(bucket);
    bucket = {bucket.below_ns, next_bucket_bound(bucket.below_ns)};
    start = end;
  }
  return durations;
}

class TimeAccounts {
 public:
  TimeAccounts(Schedule& schedule, const ScheduleIndex& index, const std::vector<bool>& chosen)
      : schedule_{schedule}, timeline_{schedule.timeline}, index_{index}, chosen_{chosen}, threads_(chosen.size()) {
    schedule_.cpus.resize(timeline_.cpus);
  }

  void add_threads() {
    for (const auto& sleep : timeline_.first_sleeps) {
      threads_[sleep.thread].times.priority = sleep.priority;
      begin_sleep(sleep.thread, {sleep.from_ns, sleep.state});
    }
    auto delay = timeline_.delays.begin();
    for (const auto& slice : timeline_.slices) {
      for (; delay != timeline_.delays.end() && delay->from_ns <= slice.from_ns; ++delay) add_delay(*delay);
      add_slice(slice);
    }
    for (; delay != timeline_.delays.end(); ++delay) add_delay(*delay);
    for (Timeline::ThreadIndex thread = 0; thread < threads_.size(); ++thread) {
      Account& account = threads_[thread];
      end_sleep(account, schedule_.to_ns);
      if (!chosen_[thread] || !account.is_in_range) continue;
      account.times.thread = thread;
      account.times.partly_seen = timeline_.threads[thread].partly_seen;
      account.times.latency = durations_of(std::move(account.latencies));
      schedule_.threads.push_back(std::move(account.times));
    }
    std::ranges::stable_sort(schedule_.threads, std::greater{}, &ThreadTimes::running_ns);
  }

  void add_interrupts() {
    using Key = std::tuple<Timeline::Interrupt::Kind, std::int32_t, Timeline::TextIndex>;
    std::map<Key, std::vector<std::uint64_t>> lengths;
    for (std::size_t row = 0; row < timeline_.interrupts.size(); ++row) {
      const auto& interrupt = timeline_.interrupts[row];
      if (!touches_range(interrupt) || is_left_out(interrupt) || interrupt.is_open) continue;
      if (starts_in_range(interrupt)) {
        lengths[{interrupt.kind, interrupt.number, interrupt.name}].push_back(length_of(interrupt));
      }
      cpu_time_in(interrupt) += part_in_range(interrupt);
      if (const auto outer_row = index_.interrupted[row]) {
        const auto& outer = timeline_.interrupts[*outer_row];
        auto& outer_ns = cpu_time_in(outer);
        if (!outer.is_open && !outer.crosses_loss) outer_ns -= std::min(outer_ns, part_in_range(interrupt));
      }
    }
    for (auto& [key, list] : lengths) {
      schedule_.interrupts.push_back({get<0>(key), get<1>(key), get<2>(key), durations_of(std::move(list))});
    }
    std::ranges::stable_sort(schedule_.interrupts, std::greater{},
                             [](const InterruptTimes& times) { return times.durations.total_ns; });
  }

  void add_levels() {
    std::map<std::pair<Timeline::Level::Kind, std::uint32_t>, const Timeline::Level*> held;
    for (const auto& level : timeline_.levels) {
      if (level.kind == Timeline::Level::Kind::marker) continue;
      if (const auto* last = std::exchange(held[{level.kind, level.cpu}], &level)) add_level(*last, level.time_ns);
    }
    for (const auto& [key, level] : held) add_level(*level, std::max(level->time_ns, schedule_.to_ns));
  }

 private:
  struct Sleep {
    std::uint64_t from_ns = 0;
    Timeline::TextIndex state = 0;
  };
  struct Account {
    ThreadTimes times;
    std::vector<std::uint64_t> latencies;
    std::optional<Sleep> sleep;
    bool is_in_range = false;
  };

  bool touches_range(const Timeline::Span& span) const { return starts_in_range(span) || part_in_range(span) != 0; }
  bool starts_in_range(const Timeline::Span& span) const {
    return span.from_ns >= schedule_.from_ns && span.from_ns <= schedule_.to_ns;
  }
  std::uint64_t part_in_range(const Timeline::Span& span) const {
    return overlap_of(span, schedule_.from_ns, schedule_.to_ns);
  }
  std::uint64_t& cpu_time_in(const Timeline::Interrupt& interrupt) {
    CpuTimes& cpu = schedule_.cpus[interrupt.cpu];
    return interrupt.kind == Timeline::Interrupt::Kind::softirq ? cpu.softirq_ns : cpu.irq_ns;
  }

  bool is_left_out(const Timeline::Span& span) {
    if (span.crosses_loss) ++schedule_.spans_left_out;
    return span.crosses_loss;
  }

  bool counts(Account& account, const Timeline::Span& span) {
    if (!touches_range(span)) return false;
    account.is_in_range = true;
    if (span.crosses_loss) ++account.times.spans_left_out;
    return !is_left_out(span);
  }

  void add_slice(const Timeline::Slice& slice) {
    Account& account = threads_[slice.thread];
    end_sleep(account, slice.from_ns);
    if (slice.from_ns <= schedule_.to_ns) account.times.priority = slice.priority;
    const std::string& state = timeline_.texts[slice.end_state];
    const bool sleeps = !state.empty() && !state.starts_with('R') && !is_last_state(state);
    if (sleeps) begin_sleep(slice.thread, {slice.to_ns, slice.end_state});
    if (!counts(account, slice)) return;
    CpuTimes& cpu = schedule_.cpus[slice.cpu];
    if (!timeline_.lacks_other_threads) (slice.thread == 0 ? cpu.idle_ns : cpu.busy_ns) += part_in_range(slice);
    account.times.running_ns += part_in_range(slice);
    ++account.times.slices;
    if (state.starts_with('R') && slice.to_ns <= schedule_.to_ns) ++account.times.preemptions;
  }

  void add_delay(const Timeline::Delay& delay) {
    Account& account = threads_[delay.thread];
    end_sleep(account, delay.from_ns);
    if (delay.is_open && length_of(delay) == 0 && !delay.crosses_loss) return;
    if (!account.times.priority) account.times.priority = delay.priority;
    if (counts(account, delay)) {
      account.times.runnable_ns += part_in_range(delay);
      if (delay.is_wake_up && !delay.is_open && starts_in_range(delay)) account.latencies.push_back(length_of(delay));
    } else if (chosen_[delay.thread] && touches_range(delay)) {
      auto& longest = schedule_.longest_left_out;
      if (!longest || length_of(delay) > length_of(*longest)) longest = delay;
    }
  }

  void begin_sleep(Timeline::ThreadIndex thread, Sleep sleep) {
    if (thread != 0 && !timeline_.threads[thread].partly_seen) threads_[thread].sleep = sleep;
  }

  void end_sleep(Account& account, std::uint64_t time_ns) {
    const auto begun = std::exchange(account.sleep, std::nullopt);
    if (!begun || time_ns <= begun->from_ns) return;
    const Timeline::Span sleep{begun->from_ns, time_ns, false, index_.gaps.on_any_cpu(begun->from_ns, time_ns)};
    if (!counts(account, sleep)) return;
    account.times.sleeping_ns += part_in_range(sleep);
    // Before Linux 4.14, an idle kernel thread's state is "D|N".
    const std::string& state = timeline_.texts[begun->state];
    if (state.starts_with('D') && !state.ends_with('N')) account.times.blocked_ns += part_in_range(sleep);
  }

  void add_level(const Timeline::Level& level, std::uint64_t to_ns) {
    const bool is_frequency = level.kind == Timeline::Level::Kind::frequency_khz;
    // One CPU may set another's frequency.
    const bool crosses_loss = is_frequency ? index_.gaps.on_any_cpu(level.time_ns, to_ns)
                                           : index_.gaps.on_cpu(level.cpu, level.time_ns, to_ns);
    const Timeline::Span span{level.time_ns, to_ns, false, crosses_loss};
    if (level.value < 0 || part_in_range(span) == 0 || is_left_out(span)) return;
    CpuTimes& cpu = schedule_.cpus[level.cpu];
    (is_frequency ? cpu.ns_by_khz : cpu.ns_by_idle_state)[level.value] += part_in_range(span);
  }

  Schedule& schedule_;
  const Timeline& timeline_;
  const ScheduleIndex& index_;
  const std::vector<bool>& chosen_;
  std::vector<Account> threads_;
};

}  // namespace

void add_times(Schedule& schedule, const ScheduleIndex& index, const std::vector<bool>& chosen) {
  TimeAccounts accounts{schedule, index, chosen};
  accounts.add_threads();
  accounts.add_interrupts();
  accounts.add_levels();
}

}  // namespace sonde
