#pragma once

#include <span>

#include "host/pass/stacks.hpp"

// Which samples show only that there was nothing to do.
namespace sonde {

// Not all that is sampled under the idle task's ID of 0 is idleness. On a router, most of the work is there.
enum class IdleTaskWork : std::uint8_t {
  none,
  unknown,    // The stack is too short, or has no names, to tell an interrupt from idleness.
  interrupt,  // One that came while the CPU was idle.
  other_task  // Every task outside the recorder's pid namespace has that ID too.
};

// `path` starts with the outermost frame.
IdleTaskWork idle_task_work(const std::vector<Function>& functions, std::span<const NamedFrame> path);

// For a wait: whether it is that of one of the kernel's own threads for its next piece of work.
bool waits_for_work(const std::vector<Function>& functions, std::span<const NamedFrame> path);

// For a wait: how many frames lie outside the scheduler, in which every wait ends. At least 1.
std::size_t frames_outside_scheduler(const std::vector<Function>& functions, std::span<const NamedFrame> path);

// Whether the kernel runs handlers of interrupts, hard or soft, from this function.
bool handles_interrupts(const Function& function);

}  // namespace sonde
