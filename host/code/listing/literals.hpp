#pragma once

#include "host/code/isa/effects.hpp"
#include "host/code/symbols/elf_file.hpp"

// Data among the instructions, as both kinds of ARM have it.
namespace sonde {

// Makes data of an item of 1, 2 or 4 bytes.
void show_as_data(isa::Item& item, TargetAbi abi);

// Its load, if all that it does is to read from a fixed address.
const isa::Effect* literal_load(const isa::Instruction& instruction);

// Adds the value to the operands of an instruction that loads a literal.
void show_literal(isa::Item& item, const ElfFile& program);

}  // namespace sonde
