#include "host/commands/sched/schedule.hpp"

#include <catch2/catch.hpp>

#include "tests/host/pass/timeline/event_script.hpp"

namespace sonde {
namespace {

using Script = test::EventScript;
using Texts = std::vector<std::string>;

Schedule schedule_of(const Script& script, const ScheduleOptions& options = {}) {
  return build_schedule(*script.input(), options);
}

const ThreadTimes& times_of(const Schedule& schedule, std::int32_t tid) {
  const auto found = std::ranges::find(schedule.threads, tid,
                                       [&](const auto& times) { return schedule.timeline.threads[times.thread].tid; });
  REQUIRE(found != schedule.threads.end());
  return *found;
}

Texts holders_of(const Schedule& schedule, const ExplainedDelay& explained) {
  const Timeline& timeline = schedule.timeline;
  Texts texts;
  for (const Holder& holder : explained.holders) {
    std::string name = "unseen";
    if (holder.slice) name = timeline.threads[timeline.slices[*holder.slice].thread].name;
    if (holder.interrupt) name = timeline.texts[timeline.interrupts[*holder.interrupt].name];
    texts.push_back(name + ' ' + std::to_string(holder.time_ns));
  }
  return texts;
}

TEST_CASE("a thread's times add up, within --from and --to") {
  Script script;
  script.to(100, 100).to(200, 101, Script::preempted).to(250, 100).to(300, 0, Script::blocked);
  script.wake(700, 100).to(2700, 100).to(2800, 0).to(3000, 101);
  ScheduleOptions options;
  const auto whole = times_of(schedule_of(script), 100);
  CHECK(std::array{whole.running_ns, whole.runnable_ns, whole.sleeping_ns, whole.blocked_ns} ==
        std::array<std::uint64_t, 4>{250, 2050, 600, 400});
  REQUIRE(whole.latency.histogram.size() == 1);
  CHECK((whole.latency.histogram[0].from_ns == 2000 && whole.latency.histogram[0].below_ns == 5000));
  options.filter.from_ns = 275;
  options.filter.to_ns = 800;
  const auto part = times_of(schedule_of(script, options), 100);
  CHECK(std::array{part.running_ns, part.runnable_ns, part.sleeping_ns, part.latency.max_ns} ==
        std::array<std::uint64_t, 4>{25, 100, 400, 2000});
}

TEST_CASE("a delay is divided among the threads and interrupts that had the CPU") {
  Script script;
  script.to(0, 10).event(90, Script::softirq_entry, {1}).event(95, Script::irq_handler_entry, {7}, "eth0");
  script.wake(100, 50).event(110, Script::irq_handler_exit, {7}).event(140, Script::softirq_exit, {1});
  script.add(200, test::sample_at(CpuMode::kernel, 0xc0000104)).to(500, 20).to(600, 50);
  script.add(601, test::sample_at(CpuMode::kernel, 0xc0000004));
  const auto schedule = schedule_of(script);
  REQUIRE(schedule.worst.size() == 1);
  CHECK(holders_of(schedule, schedule.worst[0]) == Texts{"t10 360", "t20 100", "TIMER 30", "eth0 10"});
  const auto& stacks = schedule.worst[0].holders[0].stacks;
  REQUIRE(stacks.size() == 1);
  CHECK(schedule.profile.functions[schedule.profile.paths[stacks[0].path].back().function].label == "copy");
  CHECK((schedule.cpus[0].irq_ns == 15 && schedule.cpus[0].softirq_ns == 35));
}

TEST_CASE("a thread that is moved waits for two CPUs in turn") {
  Script script;
  script.to(0, 10).on(1, 0).to(0, 20).wake(100, 50).wake(400, 50, Script::sched_migrate_task, 1).to(450, 50);
  const auto schedule = schedule_of(script);
  CHECK(holders_of(schedule, schedule.worst.at(0)) == Texts{"t10 300", "t20 50"});
}

TEST_CASE("a thread that is moved there and back has each CPU's holders once") {
  Script script;
  const auto sample = test::sample_at(CpuMode::kernel, 0xc0000104);
  script.to(0, 10).on(1, 0).to(0, 20).on(0, 10).wake(100, 50).add(150, sample);
  script.wake(200, 50, Script::sched_migrate_task, 1).add(300, sample).wake(700, 50, Script::sched_migrate_task, 0);
  script.add(720, sample).to(750, 50);
  const auto schedule = schedule_of(script);
  REQUIRE(holders_of(schedule, schedule.worst.at(0)) == Texts{"t20 500", "t10 150"});
  const auto& stacks = schedule.worst[0].holders[1].stacks;
  CHECK((stacks.size() == 1 && stacks[0].samples == 2));
}

TEST_CASE("a thread that still waits at the end is on the last queue that an event names") {
  Script script;
  script.to(0, 10).on(1, 0).to(0, 20).wake(100, 50, GENERATE(Script::sched_waking, Script::sched_wakeup), 1);
  const bool is_moved = GENERATE(false, true);
  if (is_moved) script.wake(200, 50, Script::sched_migrate_task, 0);
  script.event(900, Script::cpu_idle, {-1, 1});
  const auto schedule = schedule_of(script);
  CHECK(holders_of(schedule, schedule.worst.at(0)) == (is_moved ? Texts{"t10 700", "t20 100"} : Texts{"t20 800"}));
}

TEST_CASE("an incident ranks by its longest delay") {
  Script script;
  script.to(0, 10).wake(1, 100).wake(40, 50).to(100, 50).to(101, 100).to(102, 0);
  script.on(1, 0).to(200, 101).wake(201, 102, Script::sched_wakeup, 1).to(271, 102);
  ScheduleOptions options;
  options.worst = 1;
  const auto schedule = schedule_of(script, options);
  REQUIRE(schedule.worst.size() == 1);
  CHECK(length_of(schedule.worst[0].delay) == 60);
  CHECK(length_of(schedule.worst[0].also_waiting.at(0)) == 100);
}

TEST_CASE("ordinary threads behind a real-time one are the same incident, and a starved one is shown") {
  Script script;
  script.to(0, 100).to(10, 10, Script::preempted).wake(20, 50).to(1000, 50).to(1010, 100);
  script.wake(1100, 101).event(1500, Script::cpu_idle, {-1, 1});
  const auto schedule = schedule_of(script);
  REQUIRE(schedule.worst.size() == 2);
  CHECK(length_of(schedule.worst[0].delay) == 980);
  CHECK(length_of(schedule.worst[0].also_waiting.at(0)) == 1000);
  CHECK((schedule.worst[1].delay.is_open && length_of(schedule.worst[1].delay) == 400));
  CHECK(times_of(schedule, 101).latency.count == 0);
}

TEST_CASE("what crosses a loss is counted apart") {
  Script script;
  script.to(0, 101).wake(10, 100).to(20, 100).to(30, 101).wake(40, 100).lose(40, 900).to(1000, 100).to(1005, 0);
  const auto schedule = schedule_of(script);
  const auto& times = times_of(schedule, 100);
  CHECK((times.latency.count == 1 && times.latency.max_ns == 10 && times.runnable_ns == 10));
  CHECK(times.spans_left_out == 1);
  CHECK(length_of(schedule.worst.at(0).delay) == 10);
  CHECK(length_of(schedule.longest_left_out.value()) == 960);
  CHECK(schedule.cpus[0].busy_ns == 35);
}

TEST_CASE("a frequency holds until the next, and an idle state until its exit") {
  Script script;
  script.to(0, 100).event(100, Script::cpu_frequency, {600'000, 1}).event(400, Script::cpu_frequency, {900'000, 1});
  script.to(500, 0).event(510, Script::cpu_idle, {2, 0}).event(990, Script::cpu_idle, {-1, 0}).to(1000, 100);
  const auto schedule = schedule_of(script);
  using Times = std::map<std::int64_t, std::uint64_t>;
  CHECK(schedule.cpus[1].ns_by_khz == Times{{600'000, 300}, {900'000, 600}});
  CHECK(schedule.cpus[0].ns_by_idle_state == Times{{2, 480}});
}

}  // namespace
}  // namespace sonde
