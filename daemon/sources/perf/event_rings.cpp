#include "daemon/sources/perf/event_rings.hpp"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "daemon/sources/clock.hpp"
#include "daemon/sources/cpu_list.hpp"

namespace sonde {
namespace {

constexpr std::uint64_t ring_retry_ns = 5'000'000'000;

struct NoRing {
  int error;
};

}  // namespace

// The events of one CPU. The first owns the ring, and the others write to it.
class EventRings::CpuEvents {
 public:
  using ByThread = std::map<std::int32_t, File>;
  CpuEvents(ByThread events, const EventSettings& settings, wire::Stream stream)
      : events_{std::move(events)},
        memory_{map(events_.begin()->second, settings.ring_size)},
        ring_{memory_.first(memory_.size() - settings.ring_size), memory_.last(settings.ring_size), stream,
              settings.make_packer ? settings.make_packer(stream) : nullptr, settings.largest_record} {
    for (const auto& [tid, event] : events_) {
      if (event.descriptor() == descriptor() ||
          ::ioctl(event.descriptor(), PERF_EVENT_IOC_SET_OUTPUT, descriptor()) == 0)
        continue;
      const int error = errno;
      ::munmap(memory_.data(), memory_.size());
      throw PerfError{error};
    }
  }
  CpuEvents(const CpuEvents&) = delete;
  CpuEvents& operator=(const CpuEvents&) = delete;
  ~CpuEvents() { ::munmap(memory_.data(), memory_.size()); }

  int descriptor() const { return events_.begin()->second.descriptor(); }
  const File* event_of(std::int32_t tid) const { return events_.contains(tid) ? &events_.at(tid) : nullptr; }
  PerfRing& ring() { return ring_; }

  void switch_to(bool on) const {
    for (const auto& [tid, event] : events_)
      ::ioctl(event.descriptor(), on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
  }

  void drain(Sink& sink, std::uint64_t until_ns) {
    ring_.drain(sink, until_ns);
    if (const auto total = ring_.may_owe_loss() ? total_lost() : std::nullopt) ring_.count_losses(sink, *total);
  }
  void settle(Sink& sink) { ring_.settle(sink, total_lost()); }

  // For events that watch the whole CPU. A group's members last as long as their leader.
  bool are_closed() const { return spell ? spell->is_over() : leader.expired(); }
  std::optional<OnlineSpell> spell;
  std::weak_ptr<CpuEvents> leader;

 private:
  std::optional<std::uint64_t> total_lost() const {
    std::uint64_t total = 0;
    for (const auto& [tid, event] : events_) {
      std::array<std::uint8_t, 16> values{};  // The count, then what was lost if the kernel tells.
      if (event.read_some(values) != values.size()) return std::nullopt;
      total += load<std::uint64_t>(&values[8], std::endian::native);
    }
    return total;
  }

  static std::span<std::uint8_t> map(const File& event, std::size_t ring_size) {
    const auto size = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)) + ring_size;
    void* memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, event.descriptor(), 0);
    if (memory != MAP_FAILED) return {static_cast<std::uint8_t*>(memory), size};
    throw NoRing{errno};
  }

  ByThread events_;
  std::span<std::uint8_t> memory_;
  PerfRing ring_;
};

EventRings::EventRings(const perf_event_attr& attributes, EventSettings settings)
    : attributes_{attributes}, settings_{std::move(settings)}, hotplug_checked_ns_{now_ns()} {
  attributes_.disabled = 1;
  attributes_.inherit = !settings_.threads.empty();
  attributes_.sample_id_all = 1;
  attributes_.read_format = perf_format_lost;
  attributes_.use_clockid = 1;
  attributes_.clockid = CLOCK_MONOTONIC;
  attributes_.watermark = 1;
  attributes_.wakeup_watermark = static_cast<std::uint32_t>(settings_.ring_size / 4);
  attributes_ = settings_.features.fitted(attributes_);
  // An event that follows a thread can wait on a CPU that is offline; one that watches a CPU cannot.
  const auto present = cpus_that_are("present");
  wanted_cpus_ = static_cast<std::size_t>(std::ranges::count_if(present, [this](auto cpu) { return wants(cpu); }));
  int ring_error = 0;
  for (const auto cpu : settings_.threads.empty() ? cpus_that_are("online") : present) {
    if (const int error = wants(cpu) ? open_cpu(cpu) : 0) ring_error = error;
  }
  if (cpus_.empty() && ring_error != 0) {
    throw SetupError{"cannot map a perf ring: " + error_text(ring_error),
                     "ask for a smaller --buffer, or raise the sysctl kernel.perf_event_mlock_kb"};
  }
}

EventRings::~EventRings() = default;

bool EventRings::wants(std::uint32_t cpu) const {
  return settings_.cpus.empty() || std::ranges::binary_search(settings_.cpus, cpu);
}

File EventRings::open_event(std::int32_t tid, std::uint32_t cpu) const {
  const File* leader = nullptr;
  if (settings_.leader != nullptr) {
    const auto& leaders = settings_.leader->cpus_;
    leader = leaders.contains(cpu) ? leaders.at(cpu)->event_of(tid) : nullptr;
    if (leader == nullptr) return {};
  }
  return open_perf_event(attributes_, tid, static_cast<std::int32_t>(cpu), leader);
}

int EventRings::open_cpu(std::uint32_t cpu) {
  const auto* leaders = settings_.leader != nullptr ? &settings_.leader->cpus_ : nullptr;
  std::optional<OnlineSpell> spell;
  if (settings_.threads.empty() && leaders == nullptr) spell.emplace(cpu);  // First, so that it misses nothing.
  CpuEvents::ByThread events;
  for (const auto tid : settings_.threads.empty() ? std::vector{any_thread} : settings_.threads) {
    if (File event = open_event(tid, cpu)) events.emplace(tid, std::move(event));  // Else it has exited.
  }
  for (const auto& [tid, event] : events) {
    const auto& filter = settings_.filter;
    if (!filter.empty() && ::ioctl(event.descriptor(), PERF_EVENT_IOC_SET_FILTER, filter.c_str()) != 0) {
      throw PerfError{errno};
    }
  }
  const auto begin_outage = [&](LossCause cause) {
    const auto now = now_ns();
    outages_.try_emplace(cpu, Outage{cause, now, 0}).first->second.retry_ns = now + ring_retry_ns;
  };
  if (events.empty()) {
    if (leaders != nullptr && settings_.leader->outages_.contains(cpu)) begin_outage(LossCause::no_ring);
    return 0;
  }
  try {
    const wire::Stream stream{settings_.kind, settings_.index, cpu};
    const auto opened = std::make_shared<CpuEvents>(std::move(events), settings_, stream);
    opened->spell = std::move(spell);
    if (leaders != nullptr) opened->leader = leaders->at(cpu);
    cpus_[cpu] = opened;
  } catch (const NoRing& failure) {
    begin_outage(LossCause::no_ring);
    return failure.error;
  }
  outages_.erase(cpu);
  if (std::ranges::count(settings_.silent_cpus, cpu) != 0) begin_outage(LossCause::silent_counter);
  return 0;
}

void EventRings::follow_hotplug(Sink& sink) {
  const auto checked_ns = std::exchange(hotplug_checked_ns_, now_ns());
  std::erase_if(cpus_, [&](const auto& entry) {
    if (!entry.second->are_closed()) return false;
    entry.second->drain(sink, hotplug_checked_ns_);
    entry.second->settle(sink);
    outages_.erase(entry.first);
    return true;
  });
  if (cpus_.size() == wanted_cpus_) return;
  const auto online = cpus_that_are("online");
  std::erase_if(outages_, [&](const auto& entry) { return !std::ranges::binary_search(online, entry.first); });
  for (const auto cpu : online) {
    const bool had_outage = outages_.contains(cpu);
    const auto gap = had_outage ? outages_.at(cpu) : Outage{LossCause::cpu_hotplug, checked_ns, 0};
    if (!wants(cpu) || cpus_.contains(cpu) || hotplug_checked_ns_ < gap.retry_ns) continue;
    try {
      open_cpu(cpu);
    } catch (const PerfError&) {
      // Still coming up, or gone again: the next round tries once more.
    }
    if (cpus_.contains(cpu)) cpus_.at(cpu)->switch_to(on_);
    if (had_outage && !cpus_.contains(cpu)) continue;
    report_gap(sink, cpu, gap.cause, gap.reported_ns);
  }
}

// Piece by piece, since a snapshot may be cut from any part of the recording.
void EventRings::report_outages(Sink& sink) {
  std::erase_if(outages_, [&](const auto& entry) {
    return cpus_.contains(entry.first) && cpus_.at(entry.first)->ring().has_had_records();
  });
  for (auto& [cpu, outage] : outages_) outage.reported_ns = report_gap(sink, cpu, outage.cause, outage.reported_ns);
}

std::uint64_t EventRings::report_gap(Sink& sink, std::uint32_t cpu, LossCause cause, std::uint64_t since_ns) {
  const auto until_ns = now_ns();
  sink.lose({{settings_.kind, settings_.index, cpu}, cause, since_ns, until_ns, std::nullopt});
  if (!cpus_.empty()) cpus_.begin()->second->ring().note_gap();  // What packers know of tasks, they share.
  return until_ns;
}

void EventRings::switch_on() {
  on_ = true;
  for (const auto& [cpu, events] : cpus_) events->switch_to(true);
  for (auto& [cpu, outage] : outages_) outage.reported_ns = now_ns();
}

void EventRings::add_waits(std::vector<int>& descriptors) const {
  for (const auto& [cpu, events] : cpus_) descriptors.push_back(events->descriptor());
}

void EventRings::drain(Sink& sink, std::uint64_t until_ns) {
  constexpr std::uint64_t hotplug_interval_ns = 150'000'000;
  for (const auto& [cpu, events] : cpus_) events->drain(sink, until_ns);
  if (on_ && settings_.threads.empty() && until_ns >= hotplug_checked_ns_ + hotplug_interval_ns) follow_hotplug(sink);
}

void EventRings::flush(Sink& sink) {
  for (const auto& [cpu, events] : cpus_) events->ring().flush(sink);
  report_outages(sink);
}

void EventRings::switch_off() {
  on_ = false;
  for (const auto& [cpu, events] : cpus_) events->switch_to(false);
}

void EventRings::settle(Sink& sink) {
  for (const auto& [cpu, events] : cpus_) events->settle(sink);
  if (settings_.threads.empty()) follow_hotplug(sink);
  report_outages(sink);
}

}  // namespace sonde
