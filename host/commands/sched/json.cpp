#include "host/commands/sched/output.hpp"
#include "host/output/json_value.hpp"

namespace sonde {
namespace {

Json sched_thread_json(const Timeline& timeline, Timeline::ThreadIndex thread) {
  const auto& row = timeline.threads[thread];
  return {{"tid", row.tid}, {"pid", or_null(row.pid)}, {"comm", text_or_null(row.name)}};
}

// For a row of the timeline, or of the schedule.
template <class Interrupt>
Json sched_interrupt_json(const Timeline& timeline, const Interrupt& interrupt) {
  return {{"kind", name_of(interrupt.kind)},
          {"number", interrupt.number},
          {"name", text_or_null(timeline.texts[interrupt.name])}};
}

Json durations_json(const Durations& durations) {
  const auto if_any = [&](std::uint64_t time_ns) { return durations.count == 0 ? Json() : Json(time_ns); };
  return {{"count", durations.count},
          {"total_ns", durations.total_ns},
          {"p50_ns", if_any(durations.p50_ns)},
          {"p90_ns", if_any(durations.p90_ns)},
          {"p99_ns", if_any(durations.p99_ns)},
          {"max_ns", if_any(durations.max_ns)},
          {"histogram", json_list(durations.histogram, [](const Durations::Bucket& bucket) {
             return Json{{"from_ns", bucket.from_ns}, {"below_ns", bucket.below_ns}, {"count", bucket.count}};
           })}};
}

Json thread_times_json(const Timeline& timeline, const ThreadTimes& times) {
  const auto if_seen = [&](std::uint64_t time_ns) { return times.partly_seen ? Json() : Json(time_ns); };
  Json json = sched_thread_json(timeline, times.thread);
  json.update({{"priority", or_null(times.priority)},
               {"running_ns", times.running_ns},
               {"runnable_ns", if_seen(times.runnable_ns)},
               {"sleeping_ns", if_seen(times.sleeping_ns)},
               {"blocked_ns", if_seen(times.blocked_ns)},
               {"slices", times.slices},
               {"preemptions", times.preemptions},
               {"partly_seen", times.partly_seen},
               {"spans_left_out", times.spans_left_out},
               {"latency", durations_json(times.latency)}});
  return json;
}

Json cpu_times_json(const Schedule& schedule, const CpuTimes& cpu) {
  const auto range_ns = schedule.to_ns - schedule.from_ns;
  const auto seen_ns = cpu.busy_ns + cpu.idle_ns;
  const auto residencies = [](const char* key, const auto& times) {
    return json_list(times, [&](const auto& each) { return Json{{key, each.first}, {"time_ns", each.second}}; });
  };
  return {{"cpu", &cpu - schedule.cpus.data()},
          {"load", seen_ns == 0 ? Json() : Json(static_cast<double>(cpu.busy_ns) / static_cast<double>(seen_ns))},
          {"busy_ns", cpu.busy_ns},
          {"idle_ns", cpu.idle_ns},
          {"unseen_ns", range_ns - std::min(range_ns, seen_ns)},
          {"irq_ns", schedule.interrupts.empty() ? Json() : Json(cpu.irq_ns)},
          {"softirq_ns", schedule.interrupts.empty() ? Json() : Json(cpu.softirq_ns)},
          {"frequencies", residencies("khz", cpu.ns_by_khz)},
          {"idle_states", residencies("state", cpu.ns_by_idle_state)}};
}

Json holder_json(const Schedule& schedule, const Holder& holder) {
  const Timeline& timeline = schedule.timeline;
  Json json{{"kind", "unseen"}};
  if (holder.interrupt) json = sched_interrupt_json(timeline, timeline.interrupts[*holder.interrupt]);
  if (holder.slice) {
    const auto& slice = timeline.slices[*holder.slice];
    json["kind"] = slice.thread == 0 ? "idle" : "thread";
    json.update(sched_thread_json(timeline, slice.thread));
    json["priority"] = slice.priority;
  }
  const auto label = [&](const NamedFrame& frame) { return schedule.profile.functions[frame.function].label; };
  json.update(
      {{"cpu", holder.cpu},
       {"time_ns", holder.time_ns},
       {"count", holder.count},
       {"stacks", json_list(holder.stacks, [&](const Holder::SampledPath& stack) {
          return Json{{"samples", stack.samples}, {"frames", json_list(schedule.profile.paths[stack.path], label)}};
        })}});
  return json;
}

Json delay_json(const Timeline& timeline, const Timeline::Delay& delay) {
  Json waker;
  if (delay.is_wake_up) {
    const auto& row = delay.waker_interrupt;
    waker = {{"cpu", or_null(delay.waker_cpu)},
             {"thread", delay.waker ? sched_thread_json(timeline, *delay.waker) : Json()},
             {"in_interrupt", delay.woken_by_interrupt},
             {"interrupt", row ? sched_interrupt_json(timeline, timeline.interrupts[*row]) : Json()}};
  }
  Json json = sched_thread_json(timeline, delay.thread);
  json.update({{"priority", delay.priority},
               {"cause", delay.is_wake_up ? "wake_up" : "preemption"},
               {"from_ns", delay.from_ns},
               {"to_ns", delay.to_ns},
               {"delay_ns", length_of(delay)},
               {"unfinished", delay.is_open},
               {"cpu", or_null(delay.cpu)},
               {"waker", waker}});
  return json;
}

Json explained_json(const Schedule& schedule, const ExplainedDelay& explained) {
  Json json = delay_json(schedule.timeline, explained.delay);
  json["holders"] = json_list(explained.holders, [&](const Holder& holder) { return holder_json(schedule, holder); });
  json["also_waiting"] =
      json_list(explained.also_waiting, [&](const auto& delay) { return delay_json(schedule.timeline, delay); });
  return json;
}

}  // namespace

void write_sched_json(const Schedule& schedule, Writer& out) {
  const Timeline& timeline = schedule.timeline;
  Json document{{"from_ns", schedule.from_ns}, {"to_ns", schedule.to_ns}};
  document["worst"] = json_list(schedule.worst, [&](const auto& each) { return explained_json(schedule, each); });
  document["threads"] =
      json_list(schedule.threads, [&](const auto& each) { return thread_times_json(timeline, each); });
  document["interrupts"] = json_list(schedule.interrupts, [&](const InterruptTimes& times) {
    Json json = sched_interrupt_json(timeline, times);
    json.update(durations_json(times.durations));
    return json;
  });
  document["cpus"] = json_list(schedule.cpus, [&](const auto& each) { return cpu_times_json(schedule, each); });
  document["filtered"] = schedule.timeline.is_filtered;
  document["spans_left_out"] = schedule.spans_left_out;
  document["longest_left_out"] = schedule.longest_left_out ? delay_json(timeline, *schedule.longest_left_out) : Json();
  add_losses(document, schedule.profile.recording.losses);
  out.write(json_text(document, 2) + "\n");
}

}  // namespace sonde
