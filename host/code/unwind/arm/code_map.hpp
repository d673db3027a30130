#pragma once

#include <memory>

#include "host/code/symbols/elf_file.hpp"
#include "host/code/unwind/arm/frame_layout.hpp"

namespace sonde::arm {

// The frame layout at each instruction of an ARM32 program or library, worked out from its machine code alone.
// Addresses are the linker's. The results last as long as the map, and are null where the code does not tell.
class CodeMap {
 public:
  // Reads all of the code, and keeps no reference.
  explicit CodeMap(const ElfFile& program);
  // Reads only these functions, and what they jump to. They need keep no register for their callers, as in Go.
  CodeMap(const ElfFile& program, std::span<const std::uint32_t> functions);
  ~CodeMap();

  // For a thread that was interrupted before the instruction at `address`.
  const FrameLayout* before(std::uint64_t address) const;
  // `address` with the Thumb bit of the instruction that starts there, if one is known to.
  std::optional<std::uint32_t> instruction_at(std::uint64_t address) const;
  // For a function that is waiting for a call to return. Bit 0 is the Thumb bit.
  const FrameLayout* during_call(std::uint64_t return_address) const;
  // Without their Thumb bits, in no order, and some twice.
  const std::vector<std::uint64_t>& function_starts() const { return function_starts_; }

 private:
  class Table;
  std::unique_ptr<Table> table_;
  std::vector<std::uint64_t> function_starts_;
};

// Whether the instruction before `return_address` is a call, in the instruction set that bit 0 names.
bool call_precedes(const ElfFile& program, std::uint64_t return_address);

}  // namespace sonde::arm
