#pragma once

#include <memory>

#include "host/code/symbols/symbolizer.hpp"
#include "host/code/unwind/stack.hpp"

namespace sonde {

// The methods that may be used. Signal frames are always followed.
struct UnwindOptions {
  bool cfi = true;
  bool exidx = true;
  bool code = true;
  bool go = true;
};

// Turns samples into whole stacks, reading each file's rules once and only when they are needed.
class Unwinder {
 public:
  // Keeps the references.
  Unwinder(UnwindOptions options, Symbolizer& symbolizer, const Machine& machine, const Device& device);
  ~Unwinder();

  // Replaces `stack`. The machine must stand at the sample's time. A sample without a stack copy gives its call chain.
  void unwind(const Sample& sample, std::optional<std::int32_t> pid, Stack& stack);
  // For user code in a file: the linker's address of its function, found without symbols.
  std::optional<std::uint64_t> function_start(const CodeLocation& location);

 private:
  class Walker;
  std::unique_ptr<Walker> walker_;
};

}  // namespace sonde
