#pragma once

#include "host/code/symbols/symbolizer.hpp"

namespace sonde::unwind {

// In a call chain that the kernel made, finds the addresses at a symbol's first byte that no call left there. Any other
// such address follows a call that ends its function, and keeps that function's name.
class Landings {
 public:
  // Keeps the references.
  Landings(Symbolizer& symbolizer, const Machine& machine) : symbolizer_{symbolizer}, machine_{machine} {}

  // Takes `is_return` from those frames.
  void mark(std::span<StackFrame> frames, std::optional<std::int32_t> pid);

 private:
  Symbolizer& symbolizer_;
  const Machine& machine_;
  // Recent places inside a symbol, by position. Nearly all are, and naming each of every sample would be slow.
  std::vector<CodeLocation> inside_ = std::vector<CodeLocation>(4093);
};

}  // namespace sonde::unwind
