#pragma once

#include "host/code/symbols/symbolizer.hpp"
#include "host/code/unwind/stack.hpp"

namespace sonde {

// What an input offers if its stacks are unwound and named already. It stands in for the unwinder and the symbolizer.
class StoredStacks {
 public:
  virtual ~StoredStacks() = default;

  // For each sample whose code may be named, once the machine has taken it: names are stored by address.
  virtual void locate_new_code(const Machine& machine, std::optional<std::int32_t> pid) = 0;

  // Of the latest sample.
  virtual const Stack& stack() const = 0;
  // As the symbolizer's, but known only for the code of the samples so far, and with only portable paths.
  virtual CodeName name(const CodeLocation& location) const = 0;
  virtual std::vector<SourceFrame> source(const CodeLocation& location) const = 0;
  // Of a function that has no symbol.
  virtual std::optional<std::uint64_t> function_start(const CodeLocation& location) const = 0;
};

}  // namespace sonde
