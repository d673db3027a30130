#include "daemon/sources/perf_source.hpp"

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

// The events of one CPU. The first owns the ring, and the others write to it.
class PerfSource::CpuEvents {
 public:
  using ByThread = std::map<std::int32_t, File>;
  CpuEvents(ByThread events, const PerfSettings& settings, wire::Stream stream)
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

  void settle(Sink& sink) {
    std::optional<std::uint64_t> total_lost = 0;
    for (const auto& [tid, event] : events_) {
      std::array<std::uint8_t, 16> values{};  // The count, then what was lost if the kernel tells.
      if (event.read_some(values) != values.size()) total_lost.reset();
      if (total_lost) *total_lost += load<std::uint64_t>(&values[8], std::endian::native);
    }
    ring_.settle(sink, total_lost);
  }

 private:
  static std::span<std::uint8_t> map(const File& event, std::size_t ring_size) {
    const auto size = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)) + ring_size;
    void* memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, event.descriptor(), 0);
    if (memory != MAP_FAILED) return {static_cast<std::uint8_t*>(memory), size};
    throw SetupError{"cannot map a perf ring: " + error_text(errno),
                     "ask for a smaller --buffer, or raise the sysctl kernel.perf_event_mlock_kb"};
  }

  ByThread events_;
  std::span<std::uint8_t> memory_;
  PerfRing ring_;
};

PerfSource::PerfSource(const perf_event_attr& attributes, PerfSettings settings)
    : attributes_{attributes},
      settings_{std::move(settings)},
      online_{cpus_that_are("online")},
      hotplug_checked_ns_{now_ns()} {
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
  for (const auto cpu : settings_.threads.empty() ? online_ : cpus_that_are("present")) {
    if (wants(cpu)) open_cpu(cpu);
  }
}

PerfSource::~PerfSource() = default;

bool PerfSource::wants(std::uint32_t cpu) const {
  return settings_.cpus.empty() || std::ranges::binary_search(settings_.cpus, cpu);
}

File PerfSource::open_event(std::int32_t tid, std::uint32_t cpu) const {
  const File* leader = nullptr;
  if (settings_.leader != nullptr) {
    const auto& leaders = settings_.leader->cpus_;
    leader = leaders.contains(cpu) ? leaders.at(cpu)->event_of(tid) : nullptr;
    if (leader == nullptr) return {};
  }
  return open_perf_event(attributes_, tid, static_cast<std::int32_t>(cpu), leader);
}

void PerfSource::open_cpu(std::uint32_t cpu) {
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
  const wire::Stream stream{settings_.kind, settings_.index, cpu};
  if (!events.empty()) cpus_[cpu] = std::make_unique<CpuEvents>(std::move(events), settings_, stream);
}

// A CPU that goes offline drops its events for good (__perf_event_exit_context).
void PerfSource::follow_hotplug(Sink& sink) {
  const auto earlier = std::exchange(online_, {});
  const auto since_ns = std::exchange(hotplug_checked_ns_, now_ns());
  // A group's member needs the event that its leader has just opened anew.
  for (const auto cpu : settings_.leader != nullptr ? settings_.leader->online_ : cpus_that_are("online")) {
    online_.push_back(cpu);
    if (std::ranges::binary_search(earlier, cpu) || !wants(cpu)) continue;
    if (const auto old = cpus_.extract(cpu)) old.mapped()->settle(sink);
    try {
      open_cpu(cpu);
      if (cpus_.contains(cpu)) cpus_.at(cpu)->switch_to(true);
    } catch (const PerfError&) {
      online_.pop_back();  // Still coming up, or gone again: the next round tries once more.
    }
    sink.lose({{settings_.kind, settings_.index, cpu}, LossCause::cpu_hotplug, since_ns, now_ns(), std::nullopt});
  }
}

void PerfSource::switch_on() {
  on_ = true;
  for (const auto& [cpu, events] : cpus_) events->switch_to(true);
}

void PerfSource::add_waits(std::vector<int>& descriptors) const {
  for (const auto& [cpu, events] : cpus_) descriptors.push_back(events->descriptor());
}

void PerfSource::drain(Sink& sink, std::uint64_t until_ns) {
  constexpr std::uint64_t hotplug_interval_ns = 150'000'000;
  for (const auto& [cpu, events] : cpus_) events->ring().drain(sink, until_ns);
  if (on_ && settings_.threads.empty() && until_ns >= hotplug_checked_ns_ + hotplug_interval_ns) follow_hotplug(sink);
}

void PerfSource::flush(Sink& sink) {
  for (const auto& [cpu, events] : cpus_) events->ring().flush(sink);
}

void PerfSource::switch_off() {
  on_ = false;
  for (const auto& [cpu, events] : cpus_) events->switch_to(false);
}

void PerfSource::settle(Sink& sink) {
  for (const auto& [cpu, events] : cpus_) events->settle(sink);
}

}  // namespace sonde
