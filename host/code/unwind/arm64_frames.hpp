#pragma once

#include <map>
#include <set>

#include "host/code/symbols/elf_file.hpp"
#include "host/code/unwind/rule.hpp"

namespace sonde::unwind {

// The frames of arm64 code without tables, found by following each function from its start. Unlike
// follow_arm64_code(), it needs no return. It reads only the code between two known starts, and that once.
class Arm64Frames {
 public:
  // Keeps the reference.
  explicit Arm64Frames(const ElfFile& program) : program_{program} {}

  // Before the instruction at `address`. If that is a call, it also holds while the call runs.
  std::optional<Rule> rule_at(std::uint64_t address);
  // The same, in a function whose bounds are known.
  std::optional<Rule> rule_in(std::uint64_t start, std::uint64_t size, std::uint64_t address);

 private:
  void find_starts();
  std::optional<Rule> rule_among(std::uint64_t start, std::uint64_t size, std::uint64_t address, bool has_others);

  const ElfFile& program_;
  std::vector<std::uint64_t> starts_;  // Sorted: what is called or named, and the bounds of the code.
  std::vector<std::uint64_t> taken_;   // Sorted: code whose address is used. A label is as good as a function.
  // By start: the rule from each address on.
  std::map<std::uint64_t, std::map<std::uint64_t, std::optional<Rule>>> studied_;
};

// The instructions that run with a null return address. musl's _start clears the link register and jumps, and so do
// the stages after it, up to the one that calls main. `entry` is nothing for a library that cannot be run.
std::set<std::uint64_t> arm64_start_up_code(const ElfFile& program, std::optional<std::uint64_t> entry);

}  // namespace sonde::unwind
