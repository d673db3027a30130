#pragma once

#include "host/code/listing/inline_data.hpp"
#include "host/code/unwind/arm/code_table.hpp"

namespace sonde::arm {

// An instruction, or up to a word of data.
struct Piece {
  std::uint32_t address = 0;
  std::uint32_t size = 0;
  std::optional<InstructionSet> set{};  // Nothing for data.
  std::vector<std::uint32_t> cases{};   // Where its jump table leads, with the Thumb bit.
  bool calls = false;                   // It is a jump that follows MOV LR, PC.
};

// Tells a function's instructions from its literals and jump tables.
class Layout {
 public:
  Layout(const ElfFile& program, const ElfFile* symtab) : text_{program}, cells_{text_}, mapping_{symtab} {}

  const ProgramText& text() const { return text_; }
  // They cover the `size` bytes at `pointer`, which has the Thumb bit.
  std::vector<Piece> pieces_of(std::uint32_t pointer, std::uint32_t size) const;

 private:
  class Sweep;

  ProgramText text_;
  CodeTable cells_;
  MappingSymbols mapping_;
};

}  // namespace sonde::arm
