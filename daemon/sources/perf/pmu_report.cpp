#include "daemon/sources/perf/pmu_report.hpp"

#include <linux/perf_event.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <list>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/pmu/device.hpp"
#include "daemon/sources/clock.hpp"
#include "daemon/sources/cpu_list.hpp"
#include "daemon/sources/description.hpp"
#include "daemon/sources/perf/perf_event.hpp"

namespace sonde {
namespace {

constexpr const char* pmu_root = "/sys/bus/event_source/devices/";

std::string trimmed_file(const std::string& path) { return std::string{trim(read_file(path).value_or(""))}; }

// The lists of flags are most of the text, and on a large server would fill a frame.
std::string cpuinfo_without_flags() {
  constexpr std::size_t longest_line = 160;
  const auto whole = read_file("/proc/cpuinfo").value_or("");
  std::string kept;
  for (std::string_view rest = whole; !rest.empty();) {
    const auto line = take_until(rest, '\n');
    if (line.size() <= longest_line) kept.append(line).push_back('\n');
  }
  return kept;
}

void add_files(wire::PmuFolder& pmu) {
  const auto folder = pmu_root + pmu.name + '/';
  const auto add = [&](const std::string& path) {
    if (const auto text = read_file(folder + path)) pmu.files.push_back({path, std::string{trim(*text)}});
  };
  add("cpus");
  add("cpumask");
  add("identifier");
  for (const std::string part : {"format/", "events/", "caps/"}) {
    for (const auto& name : list_folder(folder + part)) add(part + name);
  }
}

// A cycle counter that takes one sample, and stops.
class OneSample {
 public:
  explicit OneSample(std::uint32_t cpu) : cpu_{cpu} {
    perf_event_attr attributes{};
    attributes.type = PERF_TYPE_HARDWARE;
    attributes.config = PERF_COUNT_HW_CPU_CYCLES;
    attributes.sample_period = 10'000;
    attributes.wakeup_events = 1;
    attributes.disabled = 1;
    event_ = open_perf_event(attributes, any_thread, static_cast<std::int32_t>(cpu), nullptr);
    ring_ = ::mmap(nullptr, ring_size_, PROT_READ | PROT_WRITE, MAP_SHARED, event_.descriptor(), 0);
    if (ring_ == MAP_FAILED) throw PerfError{errno};
    ::ioctl(event_.descriptor(), PERF_EVENT_IOC_REFRESH, 1);
  }
  OneSample(const OneSample&) = delete;
  OneSample& operator=(const OneSample&) = delete;
  ~OneSample() { ::munmap(ring_, ring_size_); }

  std::uint32_t cpu() const { return cpu_; }
  bool has_come() const {
    // The read runs on that CPU, so that even an idle one spends cycles.
    std::array<std::uint8_t, 8> count{};
    event_.read_some(count);
    pollfd wait{event_.descriptor(), POLLIN, 0};
    return ::poll(&wait, 1, 0) == 1;
  }

 private:
  std::uint32_t cpu_;
  std::size_t ring_size_ = 2 * static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  File event_;
  void* ring_ = nullptr;
};

}  // namespace

std::vector<wire::PmuFolder> list_pmus() {
  std::vector<wire::PmuFolder> pmus;
  for (const auto& name : list_folder(pmu_root)) {
    const auto type = parse_number<std::uint32_t>(trimmed_file(pmu_root + name + "/type"));
    if (type) pmus.push_back({name, *type, {}});
  }
  return pmus;
}

wire::Pmus report_pmus() {
  wire::Pmus report{kernel_arch(), cpuinfo_without_flags(), list_pmus()};
  if (has_false_pmu()) std::erase_if(report.pmus, [](const auto& pmu) { return pmu.type == PERF_TYPE_RAW; });
  for (auto& pmu : report.pmus) add_files(pmu);
  return report;
}

bool has_false_pmu() { return read_file("/proc/cpuinfo").value_or("").find(": QEMU e500\n") != std::string::npos; }

std::uint32_t cache_line_size() {
  const std::string root = "/sys/devices/system/cpu/cpu0/cache/";
  for (const auto& name : list_folder(root)) {
    if (trimmed_file(root + name + "/type") == "Instruction") continue;
    if (const auto size = parse_number<std::uint32_t>(trimmed_file(root + name + "/coherency_line_size"))) return *size;
  }
  return 0;
}

std::vector<std::uint32_t> cpus_with_silent_pmu() {
  constexpr std::int64_t patience_ns = 400'000'000;
  constexpr int least_looks = 30;  // The time alone could pass while we, or an emulator, had no CPU.
  if (has_false_pmu()) return {};
  std::list<OneSample> awaited;
  for (const auto cpu : cpus_that_are("online")) {
    try {
      awaited.emplace_back(cpu);
    } catch (const PerfError&) {
      // Opening the counter that is wanted will tell more.
    }
  }
  const auto start_ns = monotonic_ns();
  for (int looks = 0; looks < least_looks || monotonic_ns() - start_ns < patience_ns; ++looks) {
    awaited.remove_if([](const OneSample& sample) { return sample.has_come(); });
    if (awaited.empty()) break;
    ::poll(nullptr, 0, 1);
  }
  std::vector<std::uint32_t> cpus;
  for (const auto& sample : awaited) cpus.push_back(sample.cpu());
  return cpus;
}

bool is_on_core_pmu(const wire::CounterChoice& counter) {
  if (counter.type < PERF_TYPE_MAX)
    return counter.type == PERF_TYPE_HARDWARE || counter.type == PERF_TYPE_HW_CACHE || counter.type == PERF_TYPE_RAW;
  return std::ranges::any_of(report_pmus().pmus,
                             [&](const auto& pmu) { return pmu.type == counter.type && is_core_pmu(pmu); });
}

}  // namespace sonde
