#pragma once

#include <vector>

#include "host/code/isa/effects.hpp"
#include "host/code/symbols/elf_file.hpp"

// Data among the instructions, as both kinds of ARM have it.
namespace sonde {

// The symbols $a, $t, $x and $d, by which the assemblers for ARM say what the bytes of a code section are.
class MappingSymbols {
 public:
  enum class Content : char { arm = 'a', thumb = 't', arm64 = 'x', data = 'd' };
  struct Stretch {
    Content content = Content::data;
    std::uint64_t end = 0;
  };

  // `symtab` may be null.
  explicit MappingSymbols(const ElfFile* symtab);

  // Nothing if no symbol comes before the address.
  std::optional<Stretch> at(std::uint64_t address) const;

 private:
  struct Mark {
    std::uint64_t address = 0;
    Content content = Content::data;
  };
  std::vector<Mark> marks_;  // In address order.
};

// Makes data of an item of 1, 2 or 4 bytes.
void show_as_data(isa::Item& item, TargetAbi abi);

// Its load, if all that it does is to read from a fixed address.
const isa::Effect* literal_load(const isa::Instruction& instruction);

// Adds the value to the operands of an instruction that loads a literal.
void show_literal(isa::Item& item, const ElfFile& program);

}  // namespace sonde
