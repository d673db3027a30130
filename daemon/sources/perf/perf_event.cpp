#include "daemon/sources/perf/perf_event.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <ctime>

#include "common/base/text.hpp"
#include "common/options/values.hpp"
#include "daemon/sources/cpu_list.hpp"
#include "daemon/sources/free_memory.hpp"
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
      return "'sonded --check' shows what this kernel lacks";
  }
}

// Drivers agree little on what each error means, so the remedy goes by what was asked.
const char* counter_remedy(const wire::CounterChoice& counter, bool sampled, int error_number) {
  if (error_number == ENOENT || error_number == ENODEV) {
    return "its PMU lacks that event; 'sonde pmu list --target TARGET' lists those that it has";
  }
  if (error_number == ENODATA) return "on this CPU it must follow another event in a group: {cpu/mem-loads-aux/,EVENT}";
  if (error_number == EBUSY) return "another program holds the PMU; end it";
  if (error_number != EINVAL && error_number != EOPNOTSUPP && error_number != ENOSPC) return perf_remedy(error_number);
  if (counter.precision != 0) return "its PMU may not be precise for that event; try fewer p, or :P";
  if (counter.joins_group) return "a group must fit on one PMU at once; make it smaller";
  if (counter.exclude_user || counter.exclude_kernel)
    return "its PMU may not tell user from kernel; leave :u and :k out";
  return sampled ? "its PMU may lack that event, or an interrupt; try counting it with 'sonde stat'"
                 : "check the event's terms against its PMU's manual";
}

// Not with PERF_FLAG_FD_CLOEXEC, which needs Linux 3.14.
File call_perf_event_open(perf_event_attr attributes, std::int32_t tid, std::int32_t cpu, int group) {
  attributes.size = sizeof attributes;  // An older kernel takes that, if all that it does not know is zero.
  File event{static_cast<int>(::syscall(SYS_perf_event_open, &attributes, tid, cpu, group, 0UL))};
  if (event) ::fcntl(event.descriptor(), F_SETFD, FD_CLOEXEC);
  return event;
}

// Root may pass the device's limit on open files, and would leave none for the others.
void make_room_for(std::uint64_t threads, std::uint64_t events_a_thread) {
  const auto events = threads * events_a_thread;
  const auto refuse = [&](const std::string& cost, const std::string& free) {
    throw SetupError{"following " + std::to_string(threads) + " threads takes " + cost + ", more than half of the " +
                         free + " that the kernel has free",
                     "choose fewer counters, or leave --pid out"};
  };
  const auto free = read_free_memory().for_kernel;
  if (events * perf_event_memory > free / 2) refuse(size_text(events * perf_event_memory), size_text(free));
  const auto counts = read_file("/proc/sys/fs/file-nr").value_or("");
  std::string_view rest = counts;
  const auto open = parse_number<std::uint64_t>(take_word(rest)).value_or(0);
  take_word(rest);
  const auto unopened = std::max(parse_number<std::uint64_t>(take_word(rest)).value_or(UINT64_MAX), open) - open;
  if (events > unopened / 2) refuse(std::to_string(events) + " open files", std::to_string(unopened));
  // The kernel's hard limit is 4,096 unless init raises it. The margin is for fetched files, and for new threads.
  const auto wanted = static_cast<rlim_t>(2 * events + 4096);
  const rlimit raised{wanted, wanted};
  if (raise_open_file_limit() < wanted) ::setrlimit(RLIMIT_NOFILE, &raised);
}

constexpr std::array every_feature{
    &PerfFeatures::kernel_only_chains, &PerfFeatures::dummy_event,  &PerfFeatures::mmap2,
    &PerfFeatures::comm_exec,          &PerfFeatures::clock_choice, &PerfFeatures::lost_totals};

perf_event_attr with_every_feature() {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_DUMMY;
  attributes.disabled = 1;
  attributes.exclude_callchain_user = 1;
  attributes.mmap2 = 1;
  attributes.comm_exec = 1;
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  attributes.read_format = perf_format_lost;
  return attributes;
}

}  // namespace

PerfError::PerfError(int error_number)
    : SetupError{"perf_event_open failed: " + error_text(error_number), perf_remedy(error_number)},
      number{error_number} {}

File open_perf_event(const perf_event_attr& attributes, std::int32_t tid, std::int32_t cpu, const File* leader) {
  const int group = leader != nullptr ? leader->descriptor() : -1;
  File event = call_perf_event_open(attributes, tid, cpu, group);
  if (!event && (errno == EINVAL || errno == EOPNOTSUPP) && attributes.type != PERF_TYPE_SOFTWARE) {
    const int first_error = errno;
    auto on_host = attributes;
    on_host.exclude_guest = 1;  // Apple's PMU takes nothing else (drivers/perf/apple_m1_cpu_pmu.c); others refuse it.
    event = call_perf_event_open(on_host, tid, cpu, group);
    errno = first_error;
  }
  if (!event && errno != ESRCH) throw PerfError{errno};
  return event;
}

int try_perf_event(const perf_event_attr& attributes) {
  const auto cpus = cpus_that_are("online");
  const auto cpu = cpus.empty() ? 0 : static_cast<std::int32_t>(cpus.front());
  return call_perf_event_open(attributes, any_thread, cpu, -1) ? 0 : errno;
}

perf_event_attr attributes_of(const wire::CounterChoice& counter) {
  perf_event_attr attributes{};
  attributes.type = counter.type;
  attributes.config = counter.config;
  attributes.config1 = counter.config1;
  attributes.config2 = counter.config2;
  attributes.exclude_user = counter.exclude_user;
  attributes.exclude_kernel = counter.exclude_kernel;
  attributes.exclude_hv = counter.exclude_hypervisor;
  return attributes;
}

void open_counter(const wire::CounterChoice& counter, perf_event_attr attributes,
                  const std::function<void(const perf_event_attr&)>& open) {
  const bool sampled = attributes.sample_period != 0;
  const bool highest = counter.precision >= wire::CounterChoice::most_precise;
  // Precision is a property of samples, and x86 refuses it to a counter that takes none.
  for (unsigned precision = !sampled ? 0 : highest ? 3 : counter.precision;; --precision) {
    attributes.precise_ip = precision & 3;
    try {
      return open(attributes);
    } catch (const PerfError& error) {
      if (highest && precision > 0) continue;
      auto asked = counter;
      asked.precision = static_cast<std::uint8_t>(precision);
      throw SetupError{std::string{"the kernel refuses to "} + (sampled ? "sample " : "count ") + counter.name + ": " +
                           error_text(error.number),
                       counter_remedy(asked, sampled, error.number)};
    }
  }
}

// Drivers leave out of their check the members that are switched off, as ours are at first (validate_event in
// drivers/perf/arm_pmu.c, collect_events in arch/x86/events/core.c). So each group is tried switched on.
void check_groups(const std::vector<wire::CounterChoice>& counters) {
  std::vector<File> group;
  for (std::size_t i = 0; i < counters.size(); ++i) {
    const auto& counter = counters[i];
    if (!counter.joins_group) group.clear();
    if (group.empty() && (i + 1 == counters.size() || !counters[i + 1].joins_group)) continue;
    const auto cpu = counter.cpus.empty() ? any_cpu : static_cast<std::int32_t>(counter.cpus.front());
    open_counter(counter, attributes_of(counter), [&](const perf_event_attr& attributes) {
      constexpr std::int32_t this_thread = 0;
      const File* leader = group.empty() ? nullptr : &group.front();
      group.push_back(open_perf_event(attributes, counter.shared ? any_thread : this_thread, cpu, leader));
    });
  }
}

// A thread born while we attach may or may not inherit the event, and attaching it too could count it twice.
void attach_to_family(const std::vector<std::int32_t>& pids, std::size_t events_a_thread, const Notify& notify,
                      const std::function<void(const std::vector<std::int32_t>&)>& attach) {
  constexpr int most_attempts = 5;
  for (int attempt = 0; attempt < most_attempts; ++attempt) {
    const auto threads = family_threads(pids);
    if (threads.empty()) throw SetupError{"the processes to follow have exited", "give --pid a running one"};
    if (attempt == 0) make_room_for(threads.size(), events_a_thread);
    attach(threads);
    if (std::ranges::includes(threads, family_threads(pids))) return;
  }
  notify("the process kept starting threads while counters were attached; one born just then may be missed");
}

perf_event_attr PerfFeatures::fitted(perf_event_attr attributes) const {
  // The kernel would add user frames that it has guessed, so the chain goes. Stack copies came with this flag.
  if (!kernel_only_chains && (attributes.sample_type & PERF_SAMPLE_STACK_USER) == 0) {
    attributes.exclude_callchain_user = 0;
    attributes.sample_type &= ~std::uint64_t{PERF_SAMPLE_CALLCHAIN};
  }
  if (!dummy_event && attributes.type == PERF_TYPE_SOFTWARE && attributes.config == PERF_COUNT_SW_DUMMY) {
    attributes.config = PERF_COUNT_SW_CPU_CLOCK;  // With no period, it starts no timer.
  }
  if (!mmap2) attributes.mmap2 = 0;
  if (!comm_exec) attributes.comm_exec = 0;
  if (!clock_choice) {
    attributes.use_clockid = 0;
    attributes.clockid = 0;  // It lies past the end of an older structure, where anything but 0 gives E2BIG.
  }
  if (!lost_totals) attributes.read_format &= ~perf_format_lost;
  return attributes;
}

// A refusal does not say what was refused (perf_copy_attr), and vendors backport, so each is tried alone.
PerfFeatures probe_perf_features(const std::function<int(const perf_event_attr&)>& try_event) {
  const auto works = [&](const PerfFeatures& features) {
    return try_event(features.fitted(with_every_feature())) == 0;
  };
  PerfFeatures found;
  PerfFeatures none;
  for (const auto feature : every_feature) none.*feature = false;
  if (works(found) || !works(none)) return found;
  for (const auto feature : every_feature) {
    auto alone = none;
    alone.*feature = true;
    found.*feature = works(alone);
  }
  return found;
}

PerfFeatures kernel_perf_features() {
  static std::optional<PerfFeatures> known;
  if (known) return *known;
  bool is_allowed = false;
  const auto found = probe_perf_features([&](const perf_event_attr& event) {
    const int error = try_perf_event(event);
    is_allowed = is_allowed || error == 0;
    return error;
  });
  if (is_allowed) known = found;
  return found;
}

}  // namespace sonde
