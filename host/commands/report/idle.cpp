#include "host/commands/report/idle.hpp"

#include <algorithm>
#include <array>

namespace sonde {
namespace {

bool only_switches(std::string_view name) {
  return name == "__schedule" || name == "schedule" || name.starts_with("schedule_timeout") ||
         name.starts_with("schedule_hrtimeout") || name == "schedule_preempt_disabled" ||
         name.find("perf_event_task_sched_out") != std::string_view::npos;
}

}  // namespace

std::size_t frames_outside_scheduler(const std::vector<Function>& functions, std::span<const NamedFrame> path) {
  std::size_t count = path.size();
  while (count > 1 && functions[path[count - 2].function].kind == Function::Kind::kernel &&
         (path[count - 1].inlined || only_switches(functions[path[count - 1].function].label))) {
    --count;
  }
  return count;
}

bool waits_for_work(const std::vector<Function>& functions, std::span<const NamedFrame> path) {
  static constexpr auto loops = std::to_array<std::string_view>(
      {"worker_thread", "rescuer_thread", "kthread_worker_fn", "smpboot_thread_fn", "irq_thread",
       "irq_wait_for_interrupt", "kthreadd", "rcu_gp_kthread", "rcu_gp_fqs_loop", "kcompactd", "khugepaged"});
  const Function& function = functions[path[frames_outside_scheduler(functions, path) - 1].function];
  return function.kind == Function::Kind::kernel && std::ranges::find(loops, function.label) != loops.end();
}

bool handles_interrupts(const Function& function) {
  // Those of kernel/softirq.c, kernel/irq, kernel/time and kernel/smp.c, which every architecture goes through.
  static constexpr auto names =
      std::to_array<std::string_view>({"__do_softirq", "handle_softirqs", "handle_irq_event", "handle_irq_event_percpu",
                                       "__handle_irq_event_percpu", "handle_percpu_devid_irq", "hrtimer_interrupt",
                                       "flush_smp_call_function_queue", "__flush_smp_call_function_queue"});
  return function.kind == Function::Kind::kernel && std::ranges::find(names, function.label) != names.end();
}

IdleTaskWork idle_task_work(const std::vector<Function>& functions, std::span<const NamedFrame> path) {
  std::size_t named = 0;
  for (const NamedFrame& frame : path) {
    const Function& function = functions[frame.function];
    if (function.kind == Function::Kind::user || function.label == "kthread") return IdleTaskWork::other_task;
    if (handles_interrupts(function)) return IdleTaskWork::interrupt;
    if (function.has_symbol() && !frame.inlined) ++named;
  }
  return named > 1 ? IdleTaskWork::none : IdleTaskWork::unknown;
}

}  // namespace sonde
