#pragma once

#include "host/code/symbols/go_table.hpp"
#include "host/code/unwind/arm/code_map.hpp"
#include "host/code/unwind/arm64_frames.hpp"
#include "host/code/unwind/isa.hpp"
#include "host/code/unwind/unwinder.hpp"

namespace sonde::unwind {

// The frames of a Go program: their sizes from its table, and what its runtime does that no table shows.
//
// A Go thread has several stacks: a goroutine's, the scheduler's and one for signals. A copy holds only the one in use,
// so the function that changed to it is the entry.
class GoRules {
 public:
  // Keeps the references.
  GoRules(const Isa& isa, UnwindOptions options, const ElfFile& program, const GoTable& table)
      : isa_{isa}, options_{options}, program_{program}, table_{table} {}

  // Nothing for the C code in such a program.
  std::optional<GoFunction> function_at(std::uint64_t address) const;
  // Whether a function may return there, though no call precedes.
  static bool is_landing(const GoFunction& function) { return function.name == "runtime.goexit"; }
  // `by_cfi` is what DWARF says there, if anything. It is as blind to the runtime's ways as the table.
  std::optional<Rule> rule_at(const GoFunction& function, std::uint64_t address, FrameStop stop,
                              std::optional<Rule> by_cfi);

 private:
  bool is_assembly(const GoFunction& function) const;
  Rule sized_rule(std::int32_t size) const;
  Rule injected_rule(std::int32_t size) const;
  std::optional<Rule> assembly_rule(const GoFunction& function, std::uint64_t address, FrameStop stop,
                                    std::optional<Rule> by_table);
  std::optional<Rule> code_rule(const GoFunction& function, std::uint64_t address, FrameStop stop);
  bool has_flags();

  const Isa& isa_;
  UnwindOptions options_;
  const ElfFile& program_;
  const GoTable& table_;
  std::optional<bool> has_flags_;
  std::optional<arm::CodeMap> arm_assembly_;
  Arm64Frames arm64_assembly_{program_};
};

}  // namespace sonde::unwind
