#pragma once

#include <unordered_map>

#include "host/code/symbols/symbolizer.hpp"

namespace sonde::unwind {

// Tells whether the kernel's call chain is all of a stack: that of an idle CPU, or of one of the kernel's own threads.
class KernelEntries {
 public:
  // Keeps the references.
  KernelEntries(Symbolizer& symbolizer, const Machine& machine) : symbolizer_{symbolizer}, machine_{machine} {}

  // If it is, drops the frames beyond the entry that have no name. A CPU's first code runs at physical addresses.
  bool complete(std::vector<StackFrame>& frames, bool lacks_user_state);

 private:
  enum class Role : std::uint8_t { unnamed, other, starts_any_thread, starts_kernel_thread };
  Role role_of(const StackFrame& frame);

  Symbolizer& symbolizer_;
  const Machine& machine_;
  std::unordered_map<TargetAddress, Role> roles_;  // Of those with a name. No module has an entry.
};

}  // namespace sonde::unwind
