#include <catch2/catch.hpp>

#include "host/pass/pass.hpp"
#include "host/pass/timeline/builder.hpp"
#include "tests/host/pass/timeline/event_script.hpp"

namespace sonde {
namespace {

using Script = test::EventScript;
using Rows = std::vector<std::string>;

Timeline timeline_of(const Script& script) {
  const auto input = script.input();
  Pass pass{*input};
  TimelineBuilder builder{*input, pass.machine()};
  pass.attach(builder);
  pass.run();
  return builder.finish();
}

std::string span_text(const Timeline::Span& span) {
  return std::to_string(span.from_ns) + '-' + std::to_string(span.to_ns) + (span.is_open ? " open" : "") +
         (span.crosses_loss ? " lost" : "");
}

template <class Row>
Rows rows_of(const Timeline& timeline, const std::vector<Row>& table) {
  Rows rows;
  for (const Row& row : table) rows.push_back(std::to_string(timeline.threads[row.thread].tid) + ' ' + span_text(row));
  return rows;
}

TEST_CASE("slices run from edge to edge, and end in the state that the kernel prints") {
  Script script;
  script.on(0, 100).to(10, 101, Script::preempted, "prev_state=D ").to(30, 100, Script::blocked);
  script.on(1, 0).to(40, 102, Script::runnable).on(0, 100).to(50, 0);
  const auto timeline = timeline_of(script);
  CHECK(rows_of(timeline, timeline.slices) ==
        Rows{"100 10-10 open", "101 10-30", "0 10-40 open", "100 30-50", "102 40-50 open", "0 50-50 open"});
  CHECK(timeline.texts[timeline.slices[0].end_state] == "R+");
  CHECK(timeline.texts[timeline.slices[1].end_state] == "D");
  CHECK(rows_of(timeline, timeline.delays) == Rows{"100 10-30"});
}

TEST_CASE("a delay starts at the first event of its wake-up, which names the waker") {
  Script script;
  script.to(1, 100).event(5, Script::irq_handler_entry, {7}, "eth0").wake(10, 101, Script::sched_waking);
  script.event(11, Script::irq_handler_exit, {7}).on(1, 0).wake(12, 101, Script::sched_wakeup, 1).to(20, 101);
  const auto timeline = timeline_of(script);
  REQUIRE(rows_of(timeline, timeline.delays) == Rows{"101 10-20"});
  const auto& delay = timeline.delays[0];
  CHECK(timeline.threads[delay.waker.value()].tid == 100);
  CHECK(timeline.texts[timeline.interrupts[delay.waker_interrupt.value()].name] == "eth0");
  CHECK((delay.waker_cpu == 0U && delay.queued_cpu == 1U && delay.cpu == 1U));
}

TEST_CASE("a wake-up may find its thread still on a CPU") {
  Script script;
  script.to(1, 100).on(1, 101).wake(5, 100, Script::sched_waking);
  SECTION("and keep it from sleeping") {
    script.wake(6, 100).on(0, 100).to(10, 0).to(50, 100);
    CHECK(timeline_of(script).delays.empty());
  }
  SECTION("and wait until it has left") {
    script.on(0, 100).to(10, 0).wake(11, 100).to(15, 100);
    const auto timeline = timeline_of(script);
    CHECK(rows_of(timeline, timeline.delays) == Rows{"100 10-15"});
  }
}

TEST_CASE("a reused ID is a new thread") {
  Script script;
  script.to(1, 100).to(2, 0, Script::dead).add(3, ThreadExited{}).wake(4, 100, Script::sched_wakeup_new).to(5, 100);
  // This time its end is not seen, and both a task record and an event tell of the next.
  script.to(6, 0).on(0, 100).add(7, ThreadForked{1, 1}).on(0, 0).wake(8, 100, Script::sched_wakeup_new).to(9, 100);
  CHECK(std::ranges::count(timeline_of(script).threads, 100, &Timeline::Thread::tid) == 3);
}

TEST_CASE("a missing switch leaves a hole between the sightings of its threads") {
  Script script;
  script.to(10, 100).add(15, test::sample_at(CpuMode::kernel, 0)).wake(16, 101);
  script.on(0, 101).add(25, test::sample_at(CpuMode::kernel, 0)).to(30, 0);
  const auto timeline = timeline_of(script);
  CHECK(rows_of(timeline, timeline.slices) == Rows{"0 10-10 open", "100 10-16 open", "101 25-30 open", "0 30-30 open"});
  CHECK(rows_of(timeline, timeline.delays) == Rows{"101 16-16 open"});
  CHECK(timeline.missing_switches == 1);
}

TEST_CASE("lost events mark their CPU's slices and every CPU's delays, however late they are reported") {
  Script script;
  script.to(10, 100).on(1, 0).to(10, 101).wake(15, 102).to(30, 0).on(0, 100).to(30, 102).to(40, 0);
  const bool hides_events = GENERATE(true, false);
  script.on(1, 0).lose(20, 25, hides_events ? StreamKind::events : StreamKind::samples);
  const auto timeline = timeline_of(script);
  const auto slices = rows_of(timeline, timeline.slices);
  CHECK(std::ranges::count(slices, "100 10-30") == 1);
  CHECK(std::ranges::count(slices, hides_events ? "101 10-30 lost" : "101 10-30") == 1);
  CHECK(rows_of(timeline, timeline.delays) == Rows{hides_events ? "102 15-30 lost" : "102 15-30"});
}

TEST_CASE("interrupts nest, and one without its exit is open") {
  Script script;
  script.event(1, Script::irq_handler_exit, {3}).event(2, Script::softirq_entry, {1});
  script.event(3, Script::irq_handler_entry, {7}, "a").event(4, Script::irq_handler_exit, {7});
  script.event(5, Script::irq_handler_entry, {8}, "b").event(9, Script::softirq_exit, {1});
  const auto timeline = timeline_of(script);
  Rows rows;
  for (const auto& row : timeline.interrupts) rows.push_back(timeline.texts[row.name] + ' ' + span_text(row));
  CHECK(rows == Rows{"TIMER 2-9", "a 3-4", "b 5-5 open"});
}

TEST_CASE("markers are spans, levels or instants") {
  Script script;
  std::uint64_t time_ns = 0;
  script.on(0, 100);
  for (const auto* text : {"E", "B|9|outer\n", "B|9|a|b", "C|9|depth|-3", "C|9|x|y", "E|9"}) {
    script.event(++time_ns, Script::print, {}, text);
  }
  const auto timeline = timeline_of(script);
  Rows rows;
  for (const auto& row : timeline.markers) {
    rows.push_back(std::string(row.depth, '>') + timeline.texts[row.name] + ' ' + span_text(row));
  }
  CHECK(rows == Rows{"E 1-1", "outer 2-6 open", ">a|b 3-6", ">>C|9|x|y 5-5"});
  REQUIRE(timeline.levels.size() == 1);
  CHECK((timeline.texts[timeline.levels[0].name] == "depth" && timeline.levels[0].value == -3));
}

}  // namespace
}  // namespace sonde
