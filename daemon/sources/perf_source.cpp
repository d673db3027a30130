#include "daemon/sources/perf_source.hpp"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "common/base/file.hpp"
#include "daemon/sources/clock.hpp"
#include "daemon/sources/task_list.hpp"

namespace sonde {
namespace {

const char* perf_remedy(int error_number) {
  switch (error_number) {
    case ENOSYS:
      return "build the kernel with CONFIG_PERF_EVENTS=y";
    case EACCES:
    case EPERM:
      return "run sonded as root, or lower the sysctl kernel.perf_event_paranoid";
    case EMFILE:
      return "follow fewer threads, or raise the limit on open files (ulimit -n)";
    default:
      return "sampling needs Linux 4.1 or later";
  }
}

File open_event(perf_event_attr& attributes, std::int32_t tid, std::uint32_t cpu) {
  const auto attempt = [&] {
    return File{static_cast<int>(::syscall(SYS_perf_event_open, &attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC))};
  };
  File event = attempt();
  if (!event && errno == EINVAL && attributes.read_format != 0) {
    const auto read_format = std::exchange(attributes.read_format, 0);  // PERF_FORMAT_LOST needs Linux 6.0.
    event = attempt();
    if (!event) attributes.read_format = read_format;
  }
  if (!event && errno != ESRCH) throw PerfError{errno};
  return event;
}

}  // namespace

// The events of one CPU. The first owns the ring, and the others write to it.
class PerfSource::CpuEvents {
 public:
  CpuEvents(std::vector<File> events, const PerfSettings& settings, wire::Stream stream)
      : events_{std::move(events)},
        memory_{map(events_.front(), settings.ring_size)},
        ring_{memory_.first(memory_.size() - settings.ring_size), memory_.last(settings.ring_size), stream,
              settings.make_packer ? settings.make_packer(stream) : nullptr, settings.largest_record} {
    for (const auto& event : std::span{events_}.subspan(1)) {
      if (::ioctl(event.descriptor(), PERF_EVENT_IOC_SET_OUTPUT, descriptor()) == 0) continue;
      const int error = errno;
      ::munmap(memory_.data(), memory_.size());
      throw PerfError{error};
    }
  }
  CpuEvents(const CpuEvents&) = delete;
  CpuEvents& operator=(const CpuEvents&) = delete;
  ~CpuEvents() { ::munmap(memory_.data(), memory_.size()); }

  int descriptor() const { return events_.front().descriptor(); }
  PerfRing& ring() { return ring_; }

  void switch_to(bool on) const {
    for (const auto& event : events_)
      ::ioctl(event.descriptor(), on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
  }

  void settle(Sink& sink) {
    std::optional<std::uint64_t> total_lost = 0;
    for (const auto& event : events_) {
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

  std::vector<File> events_;
  std::span<std::uint8_t> memory_;
  PerfRing ring_;
};

PerfError::PerfError(int error_number)
    : SetupError{"perf_event_open failed: " + error_text(error_number), perf_remedy(error_number)},
      number{error_number} {}

PerfSource::PerfSource(const perf_event_attr& attributes, PerfSettings settings)
    : attributes_{attributes},
      settings_{std::move(settings)},
      online_{cpus_that_are("online")},
      hotplug_checked_ns_{now_ns()} {
  attributes_.size = sizeof attributes_;
  attributes_.disabled = 1;
  attributes_.inherit = !settings_.threads.empty();
  attributes_.sample_id_all = 1;
  attributes_.read_format = PERF_FORMAT_LOST;
  attributes_.use_clockid = 1;
  attributes_.clockid = CLOCK_MONOTONIC;
  attributes_.watermark = 1;
  attributes_.wakeup_watermark = static_cast<std::uint32_t>(settings_.ring_size / 4);
  // An event that follows a thread can wait on a CPU that is offline; one that watches a CPU cannot.
  for (const auto cpu : settings_.threads.empty() ? online_ : cpus_that_are("present")) open_cpu(cpu);
}

PerfSource::~PerfSource() = default;

void PerfSource::open_cpu(std::uint32_t cpu) {
  std::vector<File> events;
  for (const auto tid : settings_.threads.empty() ? std::vector{-1} : settings_.threads) {
    if (File event = open_event(attributes_, tid, cpu)) events.push_back(std::move(event));  // Else it has exited.
  }
  for (const auto& event : events) {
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
  for (const auto cpu : cpus_that_are("online")) {
    online_.push_back(cpu);
    if (std::ranges::binary_search(earlier, cpu)) continue;
    if (const auto old = cpus_.extract(cpu)) old.mapped()->settle(sink);
    try {
      open_cpu(cpu);
      cpus_.at(cpu)->switch_to(true);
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
