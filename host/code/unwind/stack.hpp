#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "host/code/symbols/unknown_reason.hpp"
#include "host/model/call_chain.hpp"

namespace sonde {

// How a frame's caller was found.
enum class UnwindMethod : std::uint8_t { cfi, exidx, code, signal, stub, go };
constexpr std::size_t unwind_method_count = 6;

// Why a stack stops short of its thread's entry.
enum class CutReason : std::uint8_t {
  no_unwinder,
  no_registers,
  stack_shed,
  no_stack,
  stack_too_short,
  no_map,
  anonymous_code,
  no_file,
  no_rule,
  between_calls,
  lost_register,
  not_after_call,
  no_progress,
  too_deep,
  masked,
  in_trap,
};

std::string_view name_of(UnwindMethod method);
ReasonText describe(CutReason reason);

constexpr std::size_t most_user_frames = 1024;

// What is known of the size of copy that stacks cut by stack_too_short needed, in bytes. 0 is unknown.
struct StackNeed {
  std::uint32_t enough = 0;
  std::uint32_t too_small = 0;

  void include(const StackNeed& other) {
    enough = std::max(enough, other.enough);
    too_small = std::max(too_small, other.too_small);
  }
};

struct Stack {
  std::vector<StackFrame> frames;     // Innermost first: the kernel's, then the user's.
  std::vector<UnwindMethod> methods;  // One for each user frame that we found a caller of, or found to be the entry.
  std::optional<CutReason> cut;       // It applies to the last frame.
  // With no_file: a return address into the missing file. It is not among the frames, since it cannot be checked.
  std::optional<TargetAddress> unchecked_caller;
  bool reaches_entry = false;  // Without it and without a cut, the frames are only what the kernel recorded.
  StackNeed need{};
};

}  // namespace sonde
