// The daemon's use of ftrace, on folders of plain files that are laid out as other kernels' are.
#include <unistd.h>

#include <map>

#include <catch2/catch.hpp>

#include "daemon/sources/clock.hpp"
#include "daemon/sources/ftrace/ftrace_source.hpp"
#include "daemon/sources/perf/samplers.hpp"
#include "tests/support/support.hpp"

namespace sonde {
namespace {

using Catch::Contains;

constexpr const char* old_header_page =
    "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
    "\tfield: local_t commit;\toffset:8;\tsize:4;\tsigned:1;\n"
    "\tfield: char data;\toffset:12;\tsize:4084;\tsigned:0;\n";

std::string stats_at(std::string_view time) {
  return "entries: 0\noverrun: 0\ncommit overrun: 0\nbytes: 0\noldest event ts:     0.000000\nnow ts: " +
         std::string{time} + '\n';
}

// The tracing folder of Linux 3.4, until a test adds to it.
struct OldTracing {
  std::map<std::string, std::string> settings{{"tracing_on", "1\n"},
                                              {"current_tracer", "nop\n"},
                                              {"set_event", ""},
                                              {"tracing_cpumask", "1\n"},
                                              {"buffer_size_kb", "96\n"},
                                              {"options/overwrite", "0\n"},
                                              {"options/stacktrace", "1\n"},
                                              {"events/sched/sched_switch/filter", "prev_pid == 7 && next_pid > 2\n"}};
  std::map<std::string, std::string> others{
      {"trace_clock", "[local] global counter\n"}, {"trace", "an earlier tracer's text\n"},
      {"available_tracers", "function nop\n"},     {"available_events", "sched:sched_switch\n"},
      {"events/header_page", old_header_page},     {"events/ftrace/print/format", ""},
      {"events/sched/sched_switch/enable", "0\n"}, {"per_cpu/cpu0/stats", stats_at("4000000000.000001")},
      {"per_cpu/cpu0/trace_pipe_raw", ""},         {"per_cpu/cpu1/trace_pipe_raw", ""}};
  wire::Request request;
  bool perf_takes_clock = false;
  test::ScratchFolder folder;
  test::ScratchFolder run;
  TraceFolder top{folder.path()};
  std::string notices;

  OldTracing() { request.events = {{"sched_switch", ""}}; }
  ~OldTracing() { reset_clock_offset(0); }

  void record(const std::function<void(const FtracePlan&)>& meanwhile) {
    for (const auto* files : {&settings, &others}) {
      for (const auto& [path, text] : *files) folder.write(path, text);
    }
    const Notify notify = [this](const std::string& text) { notices += text + '\n'; };
    SourceContext context{request, {UINT32_MAX, UINT32_MAX}, 0, notify};
    context.drain = [](RingReader&) {};
    FtraceSource source{context, std::make_shared<TracingLease>(top, std::vector{run.path()}, notify),
                        perf_takes_clock};
    source.fit({.ring = 65536, .cpus = 2, .page_size = 4096});
    source.open();
    source.arm();
    source.switch_on(0);
    meanwhile(source.plan());
  }
  void check_unchanged() const {
    for (const auto& [path, text] : settings) CHECK(top.read(path) == text);
  }
};

TEST_CASE_METHOD(OldTracing, "without instances, events borrow the top level and give it back") {
  // A folder that is made there has no options, as in Linux 3.10.
  const bool bare_instances = GENERATE(false, true);
  if (bare_instances) others["instances/theirs/trace"] = "";
  record([&](const FtracePlan& plan) {
    REQUIRE(plan.buffers.size() == 1);
    CHECK(plan.buffers[0].top_level());
    CHECK(top.read("events/sched/sched_switch/enable") == "1");
    CHECK(top.read("events/sched/sched_switch/filter") == "0");
    CHECK(top.read("trace_clock") == "global");
    CHECK(top.read("trace").empty());
    CHECK(top.read("tracing_cpumask") == "3");
    CHECK(top.read("buffer_size_kb") == "64");
    CHECK(top.read("options/overwrite") == "1");
    CHECK(top.read("options/stacktrace") == "0");
    CHECK_FALSE(top.has("instances/sonde"));
  });
  check_unchanged();
  CHECK(top.read("trace_clock") == "local\n");
  CHECK_THAT(notices, Contains("no ftrace instances") && Contains("scheduler's clock") && Contains("buffer_percent"));
  CHECK(std::ranges::count(notices, '\n') == 3);
}

TEST_CASE_METHOD(OldTracing, "our filter does not outlast a recording at the top level") {
  const std::string file = "events/sched/sched_switch/filter";
  settings[file] = GENERATE("none\n", "nonsense\n^\nparse_error: Field not found\n");
  request.events[0].filter = "next_pid == 1";
  record([&](const FtracePlan&) { CHECK(top.read(file) == "next_pid == 1"); });
  CHECK(top.read(file) == "0\n");
}

TEST_CASE_METHOD(OldTracing, "without instances, another tracer is left alone") {
  settings["set_event"] = "irq:softirq_entry\n";
  if (GENERATE(false, true)) request.events.clear();  // Samples need the buffer's clock.
  CHECK_THROWS_WITH(record([](const auto&) {}), Contains("irq:softirq_entry") && Contains("--take-over"));
  check_unchanged();
  for (const auto& [path, text] : others) CHECK(top.read(path) == text);

  request.take_over = true;
  record([&](const auto&) { CHECK(top.read("trace_clock") == "global"); });
  check_unchanged();
}

TEST_CASE_METHOD(OldTracing, "a kernel that cannot follow a process says so") {
  request.pids = {1};
  SECTION("at all") {
    record([](const auto&) {});
    CHECK_THAT(notices, Contains("those of all processes are recorded"));
  }
  SECTION("into its children") {
    settings["set_event_pid"] = "77\n";
    record([&](const auto&) { CHECK_THAT(top.read("set_event_pid"), Catch::StartsWith("1\n")); });
    CHECK_THAT(notices, Contains("new threads and children") && !Contains("all processes"));
  }
  check_unchanged();
}

TEST_CASE_METHOD(OldTracing, "large sub-buffers are made one page, and put back") {
  settings["buffer_subbuf_size_kb"] = "512\n";
  record([&](const auto&) { CHECK(top.read("buffer_subbuf_size_kb") == std::to_string(::getpagesize() / 1024)); });
  CHECK_THAT(notices, Contains("not 512 KiB"));
  check_unchanged();
}

TEST_CASE_METHOD(OldTracing, "a second recording finds the top level taken, and changes nothing") {
  record([&](const FtracePlan& plan) {
    const std::shared_ptr<TracingLease> lease{&plan.lease(), [](TracingLease*) {}};
    request.events[0].filter = "next_pid == 1";
    const FtracePlan second{lease, request, {UINT32_MAX, UINT32_MAX}, perf_takes_clock, [](const std::string&) {}};
    CHECK(second.claims.back().name == "the top-level ftrace buffer");
    CHECK(second.claims.back().clashes_with(plan.claims.back()));
    CHECK(top.read("events/sched/sched_switch/filter") == "0");
  });
  check_unchanged();
}

TEST_CASE("recordings share a kprobe that they define alike, and the last one removes it") {
  const test::ScratchFolder top;
  const auto path = top.write("kprobe_events", "");
  TracingLease lease{TraceFolder{top.path()}, {top.path()}, [](const std::string&) {}};
  auto first = lease.add_kprobe_event("a", {"p:sonde/a f"});
  auto second = lease.add_kprobe_event("a", {"p:sonde/a f"});
  CHECK_FALSE(lease.add_kprobe_event("a", {"p:sonde/a g"}));
  first.reset();
  CHECK(read_file(path) == "p:sonde/a f\n");
  second.reset();
  CHECK(read_file(path) == "p:sonde/a f\n-:sonde/a\n");
}

TEST_CASE("events take the clock that perf's records are on") {
  CHECK(choose_trace_clock("[local] global counter uptime perf mono mono_raw\n", true) == "mono");
  CHECK(choose_trace_clock("local global counter uptime perf [mono]\n", true) == "mono");
  CHECK(choose_trace_clock("[local] global counter uptime perf mono\n", false) == "perf");
  CHECK(choose_trace_clock("[local] global counter uptime perf mono_raw\n", true) == "perf");
  CHECK(choose_trace_clock("[local] global counter\n", false) == "global");
}

TEST_CASE("a ring's statistics tell its time") {
  CHECK(ring_time_ns(stats_at("   12.000345")) == 12'000'345'000);
  CHECK(ring_time_ns(stats_at("4294967295.999999")) == 4'294'967'295'999'999'000);
  CHECK_FALSE(ring_time_ns(stats_at("123456")));  // Ticks of a counter.
  CHECK_FALSE(ring_time_ns("entries: 0\noverrun: 0\n"));
}

TEST_CASE_METHOD(OldTracing, "our own stamps follow the scheduler's clock, and never step back") {
  const auto hours = [] { return now_ns() / 3'600'000'000'000; };
  CHECK_THROWS_WITH(ClockFollower{top}, Contains("does not tell"));
  folder.write("per_cpu/cpu0/stats", stats_at("3600000001.000000"));
  ClockFollower follower{top};
  CHECK(hours() == 1'000'000);
  const auto move_to = [&](std::string_view time) {
    folder.write("per_cpu/cpu0/stats", stats_at(time));
    follower.follow();
  };
  move_to("3600007201.000000");
  CHECK(hours() == 1'000'002);
  move_to("3600003601.000000");
  CHECK(hours() == 1'000'002);
}

TEST_CASE("the tracing folder is found wherever it is mounted, or the right mount is named") {
  const test::ScratchFolder root;
  root.write("proc/mounts", "proc /proc proc rw 0 0\n");
  root.write("proc/filesystems", "nodev\tdebugfs\nnodev\ttracefs\n");
  CHECK_THROWS_WITH(find_tracefs_under(root.path()), Contains("mount -t tracefs"));
  root.write("proc/filesystems", "nodev\tdebugfs\n");
  CHECK_THROWS_WITH(find_tracefs_under(root.path()), Contains("mount -t debugfs"));
  root.write("proc/mounts", "none /d debugfs rw 0 0\n");
  CHECK_THROWS_WITH(find_tracefs_under(root.path()), Contains("CONFIG_FTRACE=y"));
  root.write("d/tracing/tracing_on", "1\n");
  CHECK(find_tracefs_under(root.path()).path() == root.path() + "/d/tracing");
}

TEST_CASE("a thread's last switch is known by the kernel's own names of states") {
  const test::ScratchFolder top;
  top.write("events/sched/sched_switch/id", "68\n");
  const auto last_states = [&](std::string_view pairs) {
    top.write("events/sched/sched_switch/format", pairs);
    return find_switch_tracepoint(TraceFolder{top.path()}).last_states;
  };
  CHECK(last_states(R"({ 1, "S"} , { 16, "Z" }, { 32, "X" }, { 64, "x" }, { 128, "W" }) : "R")") ==
        std::vector<std::uint64_t>{16, 32, 64});
  CHECK(last_states(R"({ 0x00000010, "X" }, { 0x00000020, "Z" }, { 0x00000040, "P" }))") ==
        std::vector<std::uint64_t>{16, 32});
}

}  // namespace
}  // namespace sonde
