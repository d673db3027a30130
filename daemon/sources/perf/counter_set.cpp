#include "daemon/sources/perf/counter_set.hpp"

#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <utility>

#include "common/base/file.hpp"
#include "daemon/sources/clock.hpp"
#include "daemon/sources/free_memory.hpp"

namespace sonde {
namespace {

// They include those of the threads that inherited the event, alive or not.
CounterSet::Totals totals_of(const File& event) {
  std::array<std::uint8_t, 24> bytes{};
  if (!event || event.read_some(bytes) != bytes.size()) return {};
  const auto word = [&](std::size_t index) { return load<std::uint64_t>(&bytes[8 * index], std::endian::native); };
  return {word(0), word(1), word(2)};
}

perf_event_attr for_counting(perf_event_attr attributes, bool follows_threads) {
  attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  attributes.disabled = 1;
  attributes.inherit = follows_threads;
  return attributes;
}

perf_event_attr clock_attributes() {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_TASK_CLOCK;
  return for_counting(attributes, true);
}

}  // namespace

CounterSet::CounterSet(const wire::CountRequest& request)
    : counters_{request.counters}, known_cpus_{cpus_that_are("online")} {
  offer_to_oom_killer();
  check_groups(request.counters);
  if (request.pids.empty()) {
    raise_open_file_limit();
    open_all(request, {});
    return;
  }
  std::size_t events_a_thread = 0;
  for (const auto& counter : request.counters) {
    const auto cpus = cpus_for(counter, true);
    if (!counter.shared) events_a_thread += cpus == std::vector{any_cpu} ? 1 : 2 * cpus.size();
  }
  attach_to_family(
      request.pids, events_a_thread, [this](const std::string& text) { notices_.push_back(text); },
      [&](const auto& threads) { open_all(request, threads); });
}

void CounterSet::open_all(const wire::CountRequest& request, const std::vector<std::int32_t>& threads) {
  events_.clear();
  group_start_ = group_end_ = 0;
  for (std::uint32_t index = 0; index < request.counters.size(); ++index) {
    const auto& counter = request.counters[index];
    const bool follows_threads = !threads.empty() && !counter.shared;
    const auto start = events_.size();
    try {
      open_counter(counter, for_counting(attributes_of(counter), follows_threads), [&](const auto& attributes) {
        open_one(counter, index, follows_threads ? threads : std::vector{any_thread}, attributes);
      });
    } catch (const SetupError&) {
      // A hardware counter that was only a guess.
      if (!request.lenient || counter.type == PERF_TYPE_SOFTWARE) throw;
      events_.resize(start);
    }
    if (counter.joins_group) continue;
    group_start_ = start;
    group_end_ = events_.size();
  }
}

void CounterSet::open_one(const wire::CounterChoice& counter, std::uint32_t index,
                          const std::vector<std::int32_t>& threads, const perf_event_attr& attributes) {
  const auto cpus = cpus_for(counter, attributes.inherit != 0);
  for (const auto tid : threads) {
    for (const auto cpu : cpus) {
      const File* leader = counter.joins_group ? leader_for(tid, cpu) : nullptr;
      if (counter.joins_group && leader == nullptr) continue;
      if (tid == any_thread && !counter.shared) spells_.try_emplace(cpu, static_cast<std::uint32_t>(cpu));
      Event event{index, tid, cpu, open_perf_event(attributes, tid, cpu, leader)};
      if (!event.file) continue;
      // The kernel calls such an event enabled while its thread runs on any CPU. Scaling by that would invent counts
      // for the time on the other kind of core.
      if (tid != any_thread && cpu != any_cpu) event.clock = open_perf_event(clock_attributes(), tid, cpu, nullptr);
      events_.push_back(std::move(event));
    }
  }
}

// An event that follows a thread can wait on a CPU that is offline; one that watches a CPU cannot.
std::vector<std::int32_t> CounterSet::cpus_for(const wire::CounterChoice& counter, bool follows_threads) const {
  const auto usable = cpus_that_are(follows_threads ? "present" : "online");
  std::vector<std::int32_t> cpus;
  for (const auto cpu : usable) {
    if (counter.runs_on(cpu)) cpus.push_back(static_cast<std::int32_t>(cpu));
  }
  return follows_threads && cpus.size() == usable.size() ? std::vector{any_cpu} : cpus;
}

const File* CounterSet::leader_for(std::int32_t tid, std::int32_t cpu) const {
  const auto leaders = std::span{events_}.subspan(group_start_, group_end_ - group_start_);
  const auto place_of = [](const Event& event) { return std::pair{event.tid, event.cpu}; };
  const auto found = std::ranges::lower_bound(leaders, std::pair{tid, cpu}, {}, place_of);
  return found != leaders.end() && place_of(*found) == std::pair{tid, cpu} ? &found->file : nullptr;
}

// Backwards, so that a group starts as one with its leader. A clock starts after its event, and is read before it, so
// that it never shows more time than an event that had the PMU to itself.
void CounterSet::switch_on() {
  start_ns_ = monotonic_ns();
  for (auto index = events_.size(); index-- > 0;) ::ioctl(events_[index].file.descriptor(), PERF_EVENT_IOC_ENABLE, 0);
  for (const Event& event : events_) {
    if (event.clock) ::ioctl(event.clock.descriptor(), PERF_EVENT_IOC_ENABLE, 0);
  }
}

std::uint64_t CounterSet::elapsed_ns() const { return static_cast<std::uint64_t>(monotonic_ns() - start_ns_); }

// A shared PMU's driver moves its events to another CPU by itself.
void CounterSet::reopen(std::int32_t cpu) {
  OnlineSpell spell{static_cast<std::uint32_t>(cpu)};
  const File* leader = nullptr;
  std::vector<const File*> opened;
  for (Event& event : events_) {
    const auto& counter = counters_[event.counter];
    if (event.tid != any_thread || event.cpu != cpu || counter.shared) continue;
    if (!counter.joins_group) leader = nullptr;
    File file = open_perf_event(for_counting(attributes_of(counter), false), any_thread, cpu, leader);
    event.earlier = event.totals();
    event.file = std::move(file);
    if (!counter.joins_group) leader = &event.file;
    opened.push_back(&event.file);
  }
  for (auto index = opened.size(); index-- > 0;) ::ioctl(opened[index]->descriptor(), PERF_EVENT_IOC_ENABLE, 0);
  spells_.insert_or_assign(cpu, std::move(spell));
}

void CounterSet::follow_hotplug() {
  if (spells_.empty()) return;
  for (const auto cpu : parse_cpu_list(read_file("/sys/devices/system/cpu/online").value_or(""))) {
    const auto name = "CPU " + std::to_string(cpu);
    if (std::ranges::count(known_cpus_, cpu) == 0) {
      known_cpus_.push_back(cpu);
      notices_.push_back(name + " was offline at the start, and is not counted");
    }
    const auto spell = spells_.find(static_cast<std::int32_t>(cpu));
    if (spell == spells_.end() || !spell->second.is_over()) continue;
    try {
      reopen(spell->first);
      notices_.push_back(name + " went offline and came back; up to 0.3 s after its return is not counted");
    } catch (const PerfError&) {
      // Still coming up, or gone again.
    }
  }
}

CounterSet::Totals CounterSet::Event::totals() const {
  const auto now = totals_of(file);
  return {earlier.count + now.count, earlier.enabled_ns + now.enabled_ns, earlier.running_ns + now.running_ns};
}

wire::Counts CounterSet::read(bool last) {
  follow_hotplug();
  wire::Counts counts{elapsed_ns(), last, {}, std::exchange(notices_, {})};
  auto& readings = counts.readings;
  for (const Event& event : events_) {
    const auto on_its_cpu_ns = totals_of(event.clock).running_ns;
    const auto totals = event.totals();
    if (event.tid == any_thread) {
      readings.push_back({event.counter, static_cast<std::uint32_t>(event.cpu)});
    } else if (readings.empty() || readings.back().counter != event.counter) {
      readings.push_back({event.counter, std::nullopt});
    }
    readings.back().count += totals.count;
    readings.back().enabled_ns += event.clock ? std::max(on_its_cpu_ns, totals.running_ns) : totals.enabled_ns;
    readings.back().running_ns += totals.running_ns;
  }
  return counts;
}

}  // namespace sonde
