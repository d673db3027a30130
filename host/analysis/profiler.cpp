#include "host/analysis/profiler.hpp"

#include <algorithm>

#include "host/analysis/profile_tables.hpp"
#include "host/pass/timeline/window.hpp"
#include "host/pass/waits.hpp"
#include "host/pass/weights.hpp"

namespace sonde {
namespace {

class Profiler {
 public:
  Profiler(Input& input, const ProfileOptions& options)
      : input_{input}, filter_{options.filter}, collector_{options.stacks, machine_, input} {
    if (options.timeline_limit > 0)
      timeline_.emplace(input, machine_, TimeRange{filter_.from_ns, filter_.to_ns}, options.timeline_limit);
  }

  void add(const Record& record) {
    machine_.apply(record);
    waits_.observe(record);
    if (timeline_) timeline_->observe(record);
    const auto* sample = std::get_if<Sample>(&record.body);
    if (sample == nullptr) return;
    const Task task = machine_.task_of(record);
    if (!filter_.chooses(record, *sample, task, input_.device())) return;

    group_.comm = task.comm;
    group_.pid = task.pid;
    const Key key{counters_.intern({sample->counter, sample->leaves_cpu}), groups_.intern(group_),
                  collector_.add(*sample, task.pid)};
    const std::uint32_t index = keys_.intern(key);
    if (index == tallies_.size()) {
      tallies_.push_back({key[0], key[1], key[2], {}});
      period_sums_.emplace_back();
    }
    const bool is_shown = timeline_ && timeline_->reaches(record.time_ns);
    const auto thread = is_shown ? timeline_->thread_of(record) : std::nullopt;
    if (sample->leaves_cpu) {
      const auto tag = waiter_tags_.intern({index, thread});
      if (tag == waiters_.size()) waiters_.emplace_back(index, thread);
      waits_.begin(*task.tid, record.time_ns, tag);
    } else {
      const auto period = period_of(*sample);
      if (is_shown) tallies_[index].moments.push_back({record.time_ns, record.time_ns, period, thread, record.cpu});
      ++tallies_[index].weight.samples;
      period_sums_[index].add(period);
      periods_[sample->counter].add(period);
    }
  }

  void finish(Profile& profile) {
    waits_.on_end(input_.status());
    if (timeline_) profile.timeline = std::make_shared<const TimelineWindow>(timeline_->finish(last_wait_ns_));
    // Counters were numbered as they came, and are shown as the recording declares them.
    const auto seen = counters_.take();
    auto declared = seen;
    std::ranges::sort(declared);
    for (const auto& [number, timed] : declared) {
      CounterProfile& counter = profile.counters.emplace_back();
      counter.name = counter_name(input_.device(), number);
      counter.timed = timed;
      if (timed) continue;
      counter.by_period = periods_[number].vary();
      counter.unit = periods_[number].unit();
    }
    for (std::size_t i = 0; i < tallies_.size(); ++i) {
      StackTally& tally = tallies_[i];
      const auto [number, timed] = seen[tally.counter];
      if (!timed) tally.weight.amount = periods_[number].amount_of(period_sums_[i], tally.weight.samples);
      tally.counter =
          static_cast<std::uint32_t>(std::ranges::lower_bound(declared, seen[tally.counter]) - declared.begin());
    }
    profile.threads = groups_.take();
    fill_tables(profile, collector_.name_all(), tallies_, filter_.symbol);
  }

 private:
  using Key = std::array<std::uint32_t, 3>;                                       // As a StackTally opens.
  using Waiter = std::pair<std::uint32_t, std::optional<Timeline::ThreadIndex>>;  // A tally, and who waited.
  struct KeyHash {
    std::size_t operator()(const Key& key) const {
      return static_cast<std::size_t>(hash_step(hash_step(hash_step(0, key[0]), key[1]), key[2]));
    }
  };

  void add_wait(const Wait& wait) {
    if (wait.to_ns < filter_.from_ns) return;
    const auto [index, thread] = waiters_[wait.tag];
    StackTally& tally = tallies_[index];
    const SampleTime moment{
        std::max(wait.from_ns, filter_.from_ns), std::min(wait.to_ns, filter_.to_ns), 1, thread, {}};
    tally.weight += {moment.to_ns - moment.from_ns, 1};
    if (timeline_ && timeline_->reaches(moment.from_ns)) {
      tally.moments.push_back(moment);
      last_wait_ns_ = std::max(last_wait_ns_, moment.to_ns);
    }
    if (wait.to_ns > filter_.to_ns) return;
    if (wait.end == Wait::End::lost_data) ++tally.waits_into_losses;
    if (wait.end == Wait::End::recording) ++tally.waits_at_end;
  }

  const Input& input_;
  const SampleFilter& filter_;
  Machine machine_;
  StackCollector collector_;
  WaitTracker waits_{[this](const Wait& wait) { add_wait(wait); }};
  Interner<std::pair<std::uint32_t, bool>> counters_;  // Sample::counter, and whether it is timed.
  Interner<ThreadGroup> groups_;
  ThreadGroup group_;
  HashInterner<Key, KeyHash> keys_;
  std::map<std::uint32_t, Periods> periods_;  // By Sample::counter.
  std::vector<StackTally> tallies_;           // By the numbers of their keys.
  std::vector<PeriodSum> period_sums_;        // Likewise.
  Interner<Waiter> waiter_tags_;
  std::vector<Waiter> waiters_;  // By Wait::tag.
  std::optional<TimelineWindowBuilder> timeline_;
  std::uint64_t last_wait_ns_ = 0;
};

}  // namespace

Profile build_profile(Input& input, const ProfileOptions& options) {
  Profile profile;
  Profiler profiler{input, options};
  while (const Record* record = input.next()) {
    profile.recording.add(*record);
    profiler.add(*record);
  }
  profiler.finish(profile);
  return profile;
}

}  // namespace sonde
