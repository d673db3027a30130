#include "host/code/unwind/landings.hpp"

#include <algorithm>
#include <array>

// The kernel's code is seldom at hand, so these go by name. Each entry is the start of one.
namespace sonde::unwind {
namespace {

using namespace std::string_view_literals;

// Entry code and tracers put these in the link register or on the stack, and jump.
constexpr std::array kernel_landings{
    "ret_fast_syscall"sv,  "__ret_fast_syscall"sv,   "ret_slow_syscall"sv,       "ret_to_user"sv,
    "ret_from_"sv,         "__sys_trace_return"sv,   "__und_usr_fault"sv,        "__und_svc_fault"sv,
    "return_to_handler"sv, "kretprobe_trampoline"sv, "__kretprobe_trampoline"sv, "arch_rethook_trampoline"sv};
// The frame after one of these was interrupted.
constexpr std::array exception_entries{"__irq_svc"sv,     "__dabt_svc"sv,
                                       "__pabt_svc"sv,    "__und_svc"sv,
                                       "__fiq_svc"sv,     "el1_irq"sv,
                                       "el1h_64_"sv,      "asm_sysvec_"sv,
                                       "asm_exc_"sv,      "asm_common_interrupt"sv,
                                       "ret_from_intr"sv, "apic_timer_interrupt"sv};
// Of glibc, musl, Bionic and the vdso: signal trampolines, and the start of a context.
constexpr std::array user_landings{"__restore"sv,          "__default_sa_restorer"sv, "__default_rt_sa_restorer"sv,
                                   "__kernel_sigreturn"sv, "__kernel_rt_sigreturn"sv, "__kernel_sigtramp"sv,
                                   "__start_context"sv,    "__startcontext"sv};

bool is_among(std::span<const std::string_view> starts, const CodeName& name) {
  return name.symbol && std::ranges::any_of(starts, [&](auto start) { return name.symbol->starts_with(start); });
}

}  // namespace

void Landings::mark(std::span<StackFrame> frames, std::optional<std::int32_t> pid) {
  for (std::size_t index = 1; index < frames.size(); ++index) {
    StackFrame& frame = frames[index];
    if (!frame.is_return) continue;
    const auto location = locate(machine_, pid, frame.mode, frame.address);
    auto& known = inside_[static_cast<std::size_t>(location.position.value_or(0) % inside_.size())];
    if (known == location) continue;
    const auto name = symbolizer_.name(location);
    if (!name.symbol) continue;
    if (name.offset > 1) {  // 1 is ARM's Thumb bit.
      known = location;
    } else if (frame.mode == CpuMode::user) {
      frame.is_return = !is_among(user_landings, name);
    } else {
      const StackFrame& callee = frames[index - 1];
      frame.is_return =
          !is_among(kernel_landings, name) &&
          !is_among(exception_entries, symbolizer_.name(locate(machine_, pid, callee.mode, callee.instruction())));
    }
  }
}

}  // namespace sonde::unwind
