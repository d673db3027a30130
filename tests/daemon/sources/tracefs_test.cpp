#include "daemon/sources/tracefs.hpp"

#include <catch2/catch.hpp>

#include "common/base/file.hpp"
#include "daemon/sources/ftrace/event_selection.hpp"
#include "daemon/sources/ftrace/kprobes.hpp"
#include "daemon/sources/ftrace/saved_settings.hpp"
#include "tests/support/support.hpp"

namespace sonde {
namespace {

std::string header_page_text(int word, int data_offset, int data_size) {
  return "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
         "\tfield: local_t commit;\toffset:8;\tsize:" +
         std::to_string(word) +
         ";\tsigned:1;\n"
         "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
         "\tfield: char data;\toffset:" +
         std::to_string(data_offset) + ";\tsize:" + std::to_string(data_size) + ";\tsigned:0;\n";
}

TEST_CASE("header_page gives the kernel's word and page") {
  CHECK(checked_page_layout(header_page_text(4, 12, 4084)).word_size == WordSize::bits32);
  CHECK(checked_page_layout(header_page_text(4, 12, 4084)).page_size == 4096);
  CHECK(checked_page_layout(header_page_text(8, 16, 65520)).word_size == WordSize::bits64);
  CHECK(checked_page_layout(header_page_text(8, 16, 65520)).page_size == 65536);
  CHECK_THROWS_AS(checked_page_layout(header_page_text(4, 16, 4080)), SetupError);
  CHECK_THROWS_AS(checked_page_layout(header_page_text(2, 10, 4086)), SetupError);
  CHECK_THROWS_AS(checked_page_layout(""), SetupError);
}

TEST_CASE("a ring's counters are unsigned, though printed signed") {
  const auto* stats =
      "entries: 0\ncommit overrun: 7\noverrun: -2\noldest event ts:    12.5\ndropped events: 5000000000\n";
  CHECK(ring_statistic(stats, "overrun", WordSize::bits32) == 4'294'967'294);
  CHECK(ring_statistic(stats, "commit overrun", WordSize::bits32) == 7);
  CHECK(ring_statistic(stats, "dropped events", WordSize::bits64) == 5'000'000'000);
  CHECK_FALSE(ring_statistic(stats, "oldest event ts", WordSize::bits64));
  CHECK_FALSE(ring_statistic(stats, "read events", WordSize::bits64));
}

TEST_CASE("a control file's text becomes what would set it") {
  CHECK(setting_value("trace_clock", "local global [mono_raw] boot\n") == "mono_raw");
  CHECK(setting_value("buffer_size_kb", "7 (expanded: 1408)\n") == "7 (expanded: 1408)");
  CHECK(setting_value("buffer_size_kb", "1410\n") == "1410");
  CHECK(setting_value("set_ftrace_pid", "no pid\n").empty());
  CHECK(setting_value("set_ftrace_filter", "#### all functions enabled ####\n").empty());
  CHECK(setting_value("set_ftrace_filter", "vfs_read\nloop_add [loop]\n") == "vfs_read\nloop_add");
}

TEST_CASE("saved settings come back, after a crash too") {
  const test::ScratchFolder top;
  const test::ScratchFolder run;
  const TraceFolder tracing{top.path()};
  const std::vector places{run.path() + "/missing", run.path()};
  top.write("current_tracer", "function\n");
  top.write("trace_clock", "[local] mono\n");
  top.write("set_event", "");

  SavedSettings settings{tracing, places};
  for (const auto* file : {"current_tracer", "trace_clock", "set_event", "absent"}) settings.save(file);
  tracing.write("current_tracer", "function_graph\n");
  tracing.write("trace_clock", "local [mono]\n");
  tracing.write("set_event", "irq:softirq_entry\n");
  settings.save("trace_clock");
  SavedSettings successor{tracing, places};

  SECTION("within one boot") {
    CHECK((GENERATE(false, true) ? successor : settings).restore());
    CHECK(tracing.read("current_tracer") == "function\n");
    CHECK(tracing.read("trace_clock") == "local\n");
    CHECK(tracing.read("set_event").empty());
  }
  SECTION("but not from an earlier boot") {
    run.write("sonded.settings", "x" + read_file(run.path() + "/sonded.settings").value());
    CHECK_FALSE(successor.restore());
    CHECK(tracing.read("current_tracer") == "function_graph\n");
  }
  CHECK(list_folder(run.path()).empty());
  CHECK_FALSE(successor.restore());
}

TEST_CASE("a setting that cannot be noted is an error") {
  const test::ScratchFolder top;
  top.write("tracing_on", "1\n");
  SavedSettings settings{TraceFolder{top.path()}, {top.path() + "/missing"}};
  CHECK_THROWS_WITH(settings.save("tracing_on"), Catch::Contains("make one of them writable"));
}

TEST_CASE("every kprobe goes into our group") {
  CHECK(define_kprobe("vfs_read", "g").line == "p:g/vfs_read vfs_read");
  CHECK(define_kprobe(" read_pages+0x10 n=%r0 ", "g").line == "p:g/read_pages_0x10 read_pages+0x10 n=%r0");
  CHECK(define_kprobe("loop:loop_add", "g").line == "p:g/loop_loop_add loop:loop_add");
  CHECK(define_kprobe("0xc0101234", "g").event == "at_0xc0101234");
  CHECK(define_kprobe("r vfs_read $retval", "g").line == "r:g/vfs_read_return vfs_read $retval");
  CHECK(define_kprobe("r16:theirs/done vfs_read", "g").line == "r16:g/done vfs_read");
  CHECK(define_kprobe("-:theirs/probe", "g").line == "p:g/__theirs_probe -:theirs/probe");
  for (const auto* spec : {"", "p:name", "vfs_read\n-:theirs/probe"}) {
    CAPTURE(spec);
    CHECK_THROWS_AS(define_kprobe(spec, "g"), SetupError);
  }
}

TEST_CASE("only our own kprobes are removed") {
  const test::ScratchFolder top;
  const std::string probes = "p:kprobes/a f\nr16:sonde/b g\np:sonde2/c h\n";
  const auto path = top.write("kprobe_events", probes);
  CHECK(remove_kprobes(TraceFolder{top.path()}, "sonde/"));
  CHECK_FALSE(remove_kprobes(TraceFolder{top.path()}, "other/"));
  CHECK_FALSE(remove_kprobes(TraceFolder{top.path()}, "sonde"));
  CHECK(read_file(path) == probes + "-:sonde/b\n");
}

TEST_CASE("each event is chosen once, and keeps its filter") {
  const std::vector<std::string> offered{"ftrace:print", "sched:sched_switch", "sched:sched_wakeup"};
  const auto events = choose_events({{"sched_wakeup", "pid == 1"}, {"sched", ""}, {"print", ""}}, offered);
  REQUIRE(events.size() == 3);
  CHECK(events[0].folder() == "events/sched/sched_wakeup");
  CHECK(events[0].filter == "pid == 1");
  CHECK(events[1].full_name() == "sched:sched_switch");
  CHECK(events[1].filter.empty());
  CHECK(events[2].top_level());
  CHECK_THROWS_WITH(choose_events({{"sched:sched_swich", ""}}, offered),
                    Catch::Contains("did you mean sched:sched_switch"));
  CHECK_THROWS_AS(choose_events({{"../../trace", ""}}, offered), SetupError);
}

TEST_CASE("optional events that the kernel lacks make one notice") {
  std::vector<std::string> notices;
  const auto choices = available_choices({"mmc:*", "ipi:* irq_vectors:*", "clk:* rpm:*", " "}, {"irq_vectors:x"},
                                         [&](const std::string& text) { notices.push_back(text); });
  REQUIRE(choices.size() == 1);
  CHECK(choices[0].pattern == "irq_vectors:*");
  CHECK(notices == std::vector<std::string>{"this kernel lacks mmc:*, clk:*; the rest is recorded"});
}

}  // namespace
}  // namespace sonde
