// Input: events of the scheduler in any order, four bytes each.
#include <cstdlib>

#include "host/commands/sched/schedule.hpp"
#include "tests/host/pass/timeline/event_script.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sonde;
  using Script = test::EventScript;
  Script script;
  std::uint64_t now_ns = 1000;
  bool has_late_records = false;
  for (; size >= 4; size -= 4, data += 4) {
    constexpr std::array states{Script::runnable, Script::sleeping, Script::blocked, Script::dead};
    const auto tid = [](int bits) { return bits % 8 * 30; };
    now_ns += data[1] % 16U;
    has_late_records = has_late_records || data[1] == 255;
    const auto time_ns = data[1] == 255 ? now_ns - 500 : now_ns;
    script.on(data[2] >> 6U, tid(data[2]));
    const auto id = static_cast<Script::Id>(data[0] % 20);
    if (id == 0) {
      script.lose(time_ns - data[3], time_ns);
    } else if (id == Script::sched_switch || id > 14) {
      script.to(time_ns, tid(data[3]), states.at(data[3] >> 6U));
    } else if (id <= Script::sched_migrate_task) {
      script.wake(time_ns, tid(data[3]), id, data[3] >> 6);
    } else if (id == 13) {
      script.add(time_ns, ThreadForked{1, 1});
    } else if (id == 14) {
      script.add(time_ns, test::sample_at(CpuMode::kernel, 0xc0000000U + data[3]));
    } else {
      script.event(time_ns, id, {data[3] % 4 - 1, data[3] >> 6}, data[3] % 2 == 0 ? "B|1|x" : "E");
    }
  }
  ScheduleOptions options;
  options.worst = 20;
  const Schedule schedule = build_schedule(*script.input(), options);

  const auto require = [](bool holds) {
    if (!holds) std::abort();
  };
  const Timeline& timeline = schedule.timeline;
  std::map<std::uint32_t, std::uint64_t> cpu_free_ns;
  std::map<std::uint32_t, std::uint64_t> thread_free_ns;
  for (const auto& slice : timeline.slices) {
    require(slice.from_ns <= slice.to_ns && slice.cpu < timeline.cpus);
    if (has_late_records || slice.from_ns == slice.to_ns) continue;
    require(std::exchange(cpu_free_ns[slice.cpu], slice.to_ns) <= slice.from_ns);
    require(slice.thread == 0 || std::exchange(thread_free_ns[slice.thread], slice.to_ns) <= slice.from_ns);
  }
  for (const auto& delay : timeline.delays) require(delay.from_ns <= delay.to_ns && delay.thread != 0);
  for (const auto& explained : schedule.worst) {
    std::uint64_t held_ns = 0;
    for (const auto& holder : explained.holders) held_ns += holder.time_ns;
    require(held_ns == length_of(explained.delay) && !explained.delay.crosses_loss);
  }
  return 0;
}
