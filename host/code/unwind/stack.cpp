#include "host/code/unwind/stack.hpp"

#include <array>

namespace sonde {

std::string_view name_of(UnwindMethod method) {
  constexpr std::array<std::string_view, unwind_method_count> names{"cfi", "exidx", "code", "signal", "stub", "go"};
  return names.at(static_cast<std::size_t>(method));
}

ReasonText describe(CutReason reason) {
  switch (reason) {
    case CutReason::no_unwinder:
      return {"no_unwinder", "there is no unwinder for this architecture, or the recording does not name it", ""};
    case CutReason::no_registers:
      return {"no_registers", "the sample lacks the thread's program counter or stack pointer", "record with --stacks"};
    case CutReason::stack_shed:
      return {"stack_shed", "the recorder dropped the stack copy for lack of room", "raise --memory or lower --sample"};
    case CutReason::no_stack:
      return {"no_stack",
              "the kernel copied none of the stack, as happens while a process starts, exits or is switched in", ""};
    case CutReason::stack_too_short:
      return {"stack_too_short", "the caller lies outside the copied part of the stack",
              "record with a larger --stack-size, or perf's --call-graph dwarf,SIZE"};
    case CutReason::no_map:
      return {"no_map", "no recorded map holds the code or its return address", ""};
    case CutReason::anonymous_code:
      return {"anonymous_code", "the code has no file, as with a JIT compiler's", ""};
    case CutReason::no_file:
      return {"no_file", "the file that holds the code or its caller is missing, another build, or only a debug file",
              "give --sysroot, or let record fetch it"};
    case CutReason::no_rule:
      return {"no_rule", "nothing in the file tells how to leave this code",
              "give its debug file with --sysroot, or build it with -fasynchronous-unwind-tables"};
    case CutReason::between_calls:
      return {"between_calls", "only .ARM.exidx describes this code, and it is exact only at calls",
              "allow the method `code`, or give the debug file with --sysroot"};
    case CutReason::lost_register:
      return {"lost_register", "the way to the caller needs a register whose value is unknown",
              "give debug files with --sysroot"};
    case CutReason::not_after_call:
      return {"not_after_call", "the return address does not follow a call, so the rule or the stack is wrong", ""};
    case CutReason::no_progress:
      return {"no_progress", "the caller's frame does not lie above this one, so the rule or the stack is wrong", ""};
    case CutReason::masked:
      return {"masked", "the way to the caller needs a word that the recorder left out, as no address of code or stack",
              "record with --whole-stacks, if the stacks hold no secrets"};
    case CutReason::in_trap:
      return {"in_trap", "nothing tells whether the floating-point instruction that moves the stack pointer has run",
              ""};
    case CutReason::too_deep:
      break;
  }
  return {"too_deep", "the stack has more than 1024 user frames", ""};
}

}  // namespace sonde
