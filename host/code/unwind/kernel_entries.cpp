#include "host/code/unwind/kernel_entries.hpp"

#include <algorithm>
#include <array>

namespace sonde::unwind {
namespace {

using namespace std::string_view_literals;

// Each architecture has a few frames of its own beyond these, if its unwinder gets that far.
constexpr std::array kernel_thread_entries{"kthread"sv,         "kernel_init"sv,           "cpu_startup_entry"sv,
                                           "rest_init"sv,       "start_kernel"sv,          "smp_start_secondary"sv,
                                           "start_secondary"sv, "secondary_start_kernel"sv};
constexpr std::size_t most_frames_beyond_entry = 4;

}  // namespace

bool KernelEntries::complete(std::vector<StackFrame>& frames, bool lacks_user_state) {
  std::size_t unnamed = 0;
  for (std::size_t depth = 0; depth < frames.size() && depth <= most_frames_beyond_entry; ++depth) {
    const StackFrame& frame = frames[frames.size() - 1 - depth];
    if (frame.mode != CpuMode::kernel) return false;
    const Role role = role_of(frame);
    if (role == Role::unnamed && unnamed == depth) ++unnamed;
    if (role == Role::starts_kernel_thread || (role == Role::starts_any_thread && lacks_user_state)) {
      frames.resize(frames.size() - unnamed);
      return true;
    }
  }
  return false;
}

KernelEntries::Role KernelEntries::role_of(const StackFrame& frame) {
  if (const auto known = roles_.find(frame.instruction()); known != roles_.end()) return known->second;
  const auto symbol = symbolizer_.name(locate(machine_, std::nullopt, frame.mode, frame.instruction())).symbol;
  if (!symbol) return Role::unnamed;
  Role role = symbol->starts_with("ret_from_fork") ? Role::starts_any_thread : Role::other;
  const auto name = symbol->substr(0, symbol->find('.'));  // Without a compiler's suffix.
  if (std::ranges::find(kernel_thread_entries, name) != kernel_thread_entries.end()) role = Role::starts_kernel_thread;
  return roles_[frame.instruction()] = role;
}

}  // namespace sonde::unwind
