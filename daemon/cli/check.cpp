#include "daemon/cli/check.hpp"

#include <linux/capability.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "daemon/sources/description.hpp"
#include "daemon/sources/line_reader.hpp"
#include "daemon/sources/perf/perf_event.hpp"
#include "daemon/sources/perf/samplers.hpp"
#include "daemon/sources/perf/stack_mask.hpp"

namespace sonde {
namespace {

constexpr int cap_perfmon = 38;  // The headers lack it before Linux 5.8.

// The first word after `label`.
std::string_view word_after(std::string_view text, std::string_view label) {
  const auto start = text.find(label);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + label.size());
  return take_word(text);
}

std::string build_with(std::string_view options) { return std::string{"build the kernel with "}.append(options); }

perf_event_attr probe_event(std::uint32_t type, std::uint64_t config) {
  perf_event_attr attributes{};
  attributes.type = type;
  attributes.config = config;
  attributes.disabled = 1;
  attributes.sample_type = sample_sample_type;
  attributes.sample_period = 10'000'000;
  return attributes;
}

class KernelCheck {
 public:
  explicit KernelCheck(const KernelAccess& kernel) : kernel_{kernel} {}

  std::vector<Finding> run() {
    // Without ftrace, only that clock can be read.
    const bool samples_alone = kernel_.try_event(probe_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK)) == 0 &&
                               probe_perf_features(kernel_.try_event).clock_choice;
    const auto without_ftrace = samples_alone ? "all events, and --off-cpu" : every_recording;
    add("tracing not locked down", !lists_name(read("/sys/kernel/security/lockdown"), "[confidentiality]"),
        without_ftrace, "boot without lockdown=confidentiality or CONFIG_LOCK_DOWN_KERNEL_FORCE_CONFIDENTIALITY");
    check_tracefs(without_ftrace);
    check_perf();
    check_kallsyms();
    check_processes();
    return std::move(findings_);
  }

 private:
  static constexpr std::string_view every_recording = "every recording";
  static constexpr std::string_view on_scheduler_clock = "times are on the scheduler's clock, not CLOCK_MONOTONIC";

  bool add(std::string subject, bool offered, std::string_view cost, std::string remedy) {
    findings_.push_back({std::move(subject), offered, std::string{cost}, std::move(remedy), cost == every_recording});
    return offered;
  }

  std::string read(const std::string& path) const { return read_file(kernel_.root + path).value_or(""); }
  bool exists(const std::string& path) const { return path_exists(kernel_.root + path); }
  std::optional<int> sysctl(const std::string& name) const {
    return parse_number<int>(trim(read("/proc/sys/kernel/" + name)));
  }
  bool capable(int capability) const {
    const auto bits = parse_number<std::uint64_t>(word_after(read("/proc/self/status"), "CapEff:"), 16);
    return (bits.value_or(0) >> capability & 1U) != 0;
  }

  void check_tracefs(std::string_view cost) {
    try {
      top_ = kernel_.find_tracefs();
    } catch (const SetupError& error) {
      add("tracefs", false, cost, error.what());
      return;
    }
    const auto has = [this](std::string_view file) { return top_->has(file); };
    const auto tracers = top_->try_read("available_tracers").value_or("");
    add("tracefs", true, cost, "");
    add("trace events", has("events/header_page"), every_recording,
        build_with("CONFIG_FTRACE=y and CONFIG_ENABLE_DEFAULT_TRACERS=y"));
    // Only making one shows whether it has options of its own. Those came together with set_event_pid.
    add("ftrace instances", has("instances") && has("set_event_pid"),
        "events take the top-level buffer, and cannot be triggers", "use Linux 4.4 or later");
    add("the mono trace clock", lists_name(top_->try_read("trace_clock").value_or(""), "mono"), on_scheduler_clock,
        "use Linux 3.17 or later");
    add("events of one process", has("set_event_pid") && has("options/event-fork"),
        "with --pid or a command, events are of all processes or miss new threads", "use Linux 4.7 or later");
    add("buffer_percent", has("buffer_percent"), "sonded wakes more often", "use Linux 5.0 or later");
    add("scheduler events", has("events/sched/sched_switch"), "'sonde sched', and --off-cpu",
        build_with("CONFIG_ENABLE_DEFAULT_TRACERS=y"));
    add("system call events", has("events/syscalls"), "-e syscalls", build_with("CONFIG_FTRACE_SYSCALLS=y"));
    add("markers", has("trace_marker") && has("events/ftrace/print"), "-e ftrace:print", build_with("CONFIG_FTRACE=y"));
    add("kprobes", has("kprobe_events"), "--kprobe", build_with("CONFIG_KPROBES=y and CONFIG_KPROBE_EVENTS=y"));
    if (add("the function tracer", lists_name(tracers, "function"), "--tracer function",
            build_with("CONFIG_FUNCTION_TRACER=y"))) {
      add("function filters", has("set_ftrace_filter"), "--function", build_with("CONFIG_DYNAMIC_FTRACE=y"));
    }
    add("the function_graph tracer", lists_name(tracers, "function_graph"), "--tracer function_graph",
        build_with("CONFIG_FUNCTION_GRAPH_TRACER=y"));
  }

  std::string perf_remedy(int error) const {
    const auto paranoid = sysctl("perf_event_paranoid");
    if (!paranoid) return build_with("CONFIG_PERF_EVENTS=y");
    // Levels above 2 are a patch of Debian's and Android's, which asks for CAP_SYS_ADMIN.
    const bool allowed = *paranoid <= 0 || capable(CAP_SYS_ADMIN) || (*paranoid <= 2 && capable(cap_perfmon));
    if (allowed || (error != EACCES && error != EPERM)) {
      return "perf_event_open failed: " + error_text(error) + "; allow it in the seccomp filter or security policy";
    }
    return "the sysctl kernel.perf_event_paranoid is " + std::to_string(*paranoid) +
           "; set it to 0, or run sonded with " + (*paranoid > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON");
  }

  void check_perf() {
    const auto timer = probe_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    const int error = kernel_.try_event(timer);
    if (!add("perf events", error == 0, "all samples, and the names and maps of new processes", perf_remedy(error))) {
      return;
    }
    // QEMU's e500 board claims a PMU but lacks its instructions, so opening cycles there crashes the kernel.
    add("a cycle counter that can sample",
        read("/proc/cpuinfo").find(": QEMU e500\n") == std::string::npos &&
            kernel_.try_event(probe_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES)) == 0,
        "a timer takes the samples, and misses code that runs with interrupts off",
        build_with(
            "its PMU driver (CONFIG_HW_PERF_EVENTS=y on ARM), and give the PMU its interrupt in the device tree"));
    check_stack_copies(timer);
    const auto features = probe_perf_features(kernel_.try_event);
    add("kernel call chains", features.kernel_only_chains, "a sample has only its address", "use Linux 3.7 or later");
    add("MMAP2 and exec records", features.mmap2 && features.comm_exec,
        "inodes of new maps, and build IDs of short-lived programs", "use Linux 3.16 or later");
    add("a choice of perf's clock", features.clock_choice, on_scheduler_clock, "use Linux 4.1 or later");
    auto switches = probe_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    switches.context_switch = 1;
    add("records of context switches", kernel_.try_event(switches) == 0, "--off-cpu", "use Linux 4.3 or later");
    add("exact counts of lost samples", features.lost_totals,
        "samples lost at the very end of a recording may go uncounted", "use Linux 6.0 or later");
    add("locked memory for perf's rings",
        capable(CAP_IPC_LOCK) || sysctl("perf_event_paranoid") == -1 ||
            word_after(read("/proc/self/limits"), "Max locked memory") == "unlimited",
        "sampling may be refused with a large --memory or --buffer",
        "run sonded with CAP_IPC_LOCK or 'ulimit -l unlimited', or raise the sysctl kernel.perf_event_mlock_kb");
  }

  void check_stack_copies(perf_event_attr attributes) {
    const std::string subject = "user registers and stack copies";
    const std::string_view cost = "--stacks and --off-cpu";
    try {
      attributes.sample_regs_user = user_registers_of(kernel_.arch).mask;
    } catch (const SetupError& error) {
      add(subject, false, cost, error.what());
      return;
    }
    attributes.sample_type |= stack_sample_type;
    attributes.sample_stack_user = 8192;
    add(subject, kernel_.try_event(attributes) == 0, cost,
        "use a kernel with CONFIG_HAVE_PERF_REGS and CONFIG_HAVE_PERF_USER_STACK_DUMP");
  }

  void check_kallsyms() {
    const std::string_view cost = "the names of kernel functions";
    if (!add("kernel symbols", exists("/proc/kallsyms"), cost, build_with("CONFIG_KALLSYMS=y"))) return;
    // Hidden addresses read as 0, and so do a few real ones at the start.
    bool shown = false;
    const auto lines = LineReader{kernel_.root + "/proc/kallsyms"}.next_lines(60'000);
    for (std::string_view rest = lines; !rest.empty() && !shown;) {
      auto line = take_until(rest, '\n');
      shown = parse_number<std::uint64_t>(take_word(line), 16).value_or(0) != 0;
    }
    add("kernel addresses", shown, cost,
        sysctl("kptr_restrict") >= 2 ? "the sysctl kernel.kptr_restrict is 2; set it to 1"
        : capable(CAP_SYSLOG)        ? "let sonded read /proc/kallsyms, which ProtectKernelTunables= hides"
                                     : "run sonded with CAP_SYSLOG");
  }

  void check_processes() {
    add("other users' processes", capable(CAP_SYS_PTRACE), "the maps of those that started before the recording",
        "run sonded with CAP_SYS_PTRACE");
    add("other users' files", capable(CAP_DAC_READ_SEARCH) || capable(CAP_DAC_OVERRIDE),
        "build IDs and --fetch for programs that are not readable by all", "run sonded with CAP_DAC_READ_SEARCH");
    // Anybody can list these links. Following one takes a capability (proc_map_files_get_link).
    const auto links = list_folder(kernel_.root + "/proc/self/map_files");
    add("/proc/PID/map_files", !links.empty() && exists("/proc/self/map_files/" + links.front()),
        "build IDs and --fetch for programs that were deleted or replaced",
        links.empty() ? build_with("CONFIG_CHECKPOINT_RESTORE=y, or use Linux 4.3 or later")
                      : "run sonded with CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE");
  }

  const KernelAccess& kernel_;
  std::optional<TraceFolder> top_;
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> check_kernel(const KernelAccess& kernel) { return KernelCheck{kernel}.run(); }

KernelAccess KernelAccess::of_this_device() { return {"", kernel_arch(), sonde::find_tracefs, try_perf_event}; }

bool can_record(const std::vector<Finding>& findings) {
  return std::ranges::all_of(findings, [](const auto& finding) { return finding.offered || !finding.essential; });
}

std::string check_report(const std::vector<Finding>& findings) {
  std::string text;
  for (const auto& finding : findings) {
    text.append(finding.offered ? "yes  " : "NO   ").append(finding.subject).append("\n");
    if (finding.offered) continue;
    text.append("       cost: ").append(finding.cost).append("\n");
    text.append("       fix:  ").append(printable(finding.remedy)).append("\n");
  }
  return text;
}

void run_check() {
  const auto findings = check_kernel(KernelAccess::of_this_device());
  std::fputs(check_report(findings).c_str(), stdout);
  std::fflush(stdout);
  if (!can_record(findings)) throw SetupError{"this device cannot record", "mend what costs every recording, above"};
  std::puts("This device can record.");
}

}  // namespace sonde
