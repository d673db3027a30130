#pragma once

#include <optional>
#include <vector>

#include "host/code/isa/arm/instruction.hpp"
#include "host/code/symbols/elf_file.hpp"

namespace sonde::arm {

// An address with the Thumb bit, as a function pointer has it.
constexpr std::uint32_t without_thumb_bit(std::uint32_t pointer) { return pointer & ~1U; }
constexpr InstructionSet set_of(std::uint32_t pointer) {
  return pointer % 2 != 0 ? InstructionSet::thumb : InstructionSet::arm;
}

// The address that a word at `place` points to by a 31-bit offset, as in .ARM.exidx.
constexpr std::uint32_t prel31(std::uint64_t place, std::uint64_t word) {
  return static_cast<std::uint32_t>(place + (word & 0x7fff'ffff) + ((word & 0x4000'0000) << 1));
}

// The executable bytes of a file, which must outlast this.
class ProgramText {
 public:
  struct Region {
    std::uint32_t address = 0;
    ByteView bytes;
  };

  explicit ProgramText(const ElfFile& program);

  // In address order. They start on even addresses and do not overlap.
  const std::vector<Region>& regions() const { return regions_; }

  // Invalid outside the regions.
  ArmInstruction instruction_at(std::uint32_t pointer) const;
  // The bits of an ARM instruction, or 0 outside the regions.
  std::uint32_t arm_word_at(std::uint32_t address) const;
  // A literal or a table's entry, of 1, 2 or 4 bytes.
  std::optional<std::uint32_t> data_at(std::uint32_t address, std::uint32_t size) const;

 private:
  ByteView bytes_from(std::uint32_t address) const;

  std::vector<Region> regions_;
  std::endian code_order_;
  std::endian data_order_;
};

std::endian code_order_of(const ElfFile& program);

}  // namespace sonde::arm
