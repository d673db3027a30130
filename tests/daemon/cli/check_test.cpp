#include "daemon/cli/check.hpp"

#include <cerrno>
#include <map>

#include <catch2/catch.hpp>

#include "tests/support/support.hpp"

namespace sonde {
namespace {

// A kernel that offers everything, until a test takes something away.
struct MadeKernel {
  std::map<std::string, std::string> files{{"t/events/header_page", ""},
                                           {"t/instances", ""},
                                           {"t/trace_clock", "[local] global mono mono_raw\n"},
                                           {"t/events/sched/sched_switch", ""},
                                           {"t/events/syscalls", ""},
                                           {"t/events/ftrace/print", ""},
                                           {"t/trace_marker", ""},
                                           {"t/set_event_pid", ""},
                                           {"t/options/event-fork", ""},
                                           {"t/buffer_percent", ""},
                                           {"t/kprobe_events", ""},
                                           {"t/set_ftrace_filter", ""},
                                           {"t/available_tracers", "function_graph function nop\n"},
                                           {"sys/kernel/security/lockdown", "none [integrity] confidentiality\n"},
                                           {"proc/kallsyms", "00000000 A fixed\nc0300000 T _text\n"},
                                           {"proc/self/status", "CapPrm:\t0\nCapEff:\t000001ffffffffff\n"},
                                           {"proc/self/map_files/1000-2000", ""},
                                           {"proc/sys/kernel/kptr_restrict", "1\n"},
                                           {"proc/sys/kernel/perf_event_paranoid", "3\n"}};
  std::function<int(perf_event_attr)> try_event = [](perf_event_attr) { return 0; };

  std::vector<Finding> lacking() const {
    const test::ScratchFolder root;
    for (const auto& [path, content] : files) root.write(path, content);
    auto findings = check_kernel({root.path(), "armv7l", [&] { return TraceFolder{root.path() + "/t"}; }, try_event});
    std::erase_if(findings, [](const auto& finding) { return finding.offered; });
    return findings;
  }

  std::string only_remedy() const {
    const auto findings = lacking();
    REQUIRE(findings.size() == 1);
    return findings.front().remedy;
  }
};

using Catch::Contains;

TEST_CASE("a full kernel lacks nothing") { CHECK(check_report(MadeKernel{}.lacking()).empty()); }

TEST_CASE("a missing file names the option that brings it") {
  const auto [file, option, records] = GENERATE(table<std::string, std::string, bool>({
      {"t/events/header_page", "CONFIG_FTRACE=y", false},
      {"t/events/syscalls", "CONFIG_FTRACE_SYSCALLS=y", true},
      {"t/kprobe_events", "CONFIG_KPROBE_EVENTS=y", true},
      {"t/set_ftrace_filter", "CONFIG_DYNAMIC_FTRACE=y", true},
      {"t/instances", "Linux 4.4", true},
      {"t/options/event-fork", "Linux 4.7", true},
      {"t/buffer_percent", "Linux 5.0", true},
      {"proc/kallsyms", "CONFIG_KALLSYMS=y", true},
      {"proc/self/map_files/1000-2000", "CONFIG_CHECKPOINT_RESTORE=y", true},
  }));
  MadeKernel kernel;
  kernel.files.erase(file);
  CHECK_THAT(kernel.only_remedy(), Contains(option));
  CHECK(can_record(kernel.lacking()) == records);
}

TEST_CASE("a list is read by whole words") {
  const auto [file, content, remedy] = GENERATE(table<std::string, std::string, std::string>({
      {"t/available_tracers", "function_graph nop\n", "CONFIG_FUNCTION_TRACER=y"},
      {"t/available_tracers", "function nop\n", "CONFIG_FUNCTION_GRAPH_TRACER=y"},
      {"t/trace_clock", "[local] mono_raw\n", "Linux 3.17"},
      {"sys/kernel/security/lockdown", "none integrity [confidentiality]\n", "lockdown=confidentiality"},
  }));
  MadeKernel kernel;
  kernel.files[file] = content;
  CHECK_THAT(kernel.only_remedy(), Contains(remedy));
}

TEST_CASE("a refusal of perf events is put down to its cause") {
  MadeKernel kernel;
  kernel.try_event = [](perf_event_attr) { return EACCES; };
  CHECK_THAT(kernel.only_remedy(), Contains("seccomp"));
  kernel.files["proc/self/status"] = "CapEff:\t000001ffffdfffff\n";  // All but CAP_SYS_ADMIN.
  CHECK_THAT(kernel.only_remedy(), Contains("perf_event_paranoid is 3") && Contains("CAP_SYS_ADMIN"));
  kernel.files["proc/self/status"] = "CapEff:\t000001bfffdfffff\n";  // Nor CAP_PERFMON.
  kernel.files["proc/sys/kernel/perf_event_paranoid"] = "2\n";
  CHECK_THAT(kernel.only_remedy(), Contains("CAP_PERFMON"));
  kernel.try_event = [](perf_event_attr) { return ENOSYS; };
  kernel.files.erase("proc/sys/kernel/perf_event_paranoid");
  CHECK_THAT(kernel.only_remedy(), Contains("CONFIG_PERF_EVENTS=y"));
  CHECK(can_record(kernel.lacking()));
}

TEST_CASE("a kernel that cannot choose perf's clock can still sample") {
  MadeKernel kernel;
  kernel.try_event = [](perf_event_attr event) { return event.clockid != 0 ? E2BIG : 0; };
  CHECK_THAT(kernel.only_remedy(), Contains("Linux 4.1"));
  CHECK(kernel.lacking().front().subject == "a choice of perf's clock");
}

TEST_CASE("no probe is ever switched on, and stack copies are probed by themselves") {
  MadeKernel kernel;
  kernel.try_event = [](perf_event_attr event) {
    CHECK(static_cast<bool>(event.disabled));
    return event.sample_stack_user != 0 ? EINVAL : 0;
  };
  CHECK_THAT(kernel.only_remedy(), Contains("CONFIG_HAVE_PERF_USER_STACK_DUMP"));
}

}  // namespace
}  // namespace sonde
