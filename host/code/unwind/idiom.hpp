#pragma once

#include "host/code/symbols/elf_file.hpp"
#include "host/code/unwind/rule.hpp"

namespace sonde::unwind {

// An instruction of up to 8 bytes, read as one number.
struct Pattern {
  std::uint8_t size = 0;
  std::uint64_t bits = 0;
  std::uint64_t operands = 0;  // The bits that may have any value.
  std::int32_t pushes = 0;     // How far it lowers the stack pointer.
};

// A run of instructions that linkers, C libraries or kernels emit with no unwind table, or with a misleading one.
struct Idiom {
  std::vector<Pattern> code;
  Rule rule;  // At the first instruction.
  // For a signal trampoline or a thread's entry: the index of the instruction that a function returns to.
  std::optional<std::size_t> returned_to = std::nullopt;
  bool corrects_table = false;

  bool outranks_tables() const { return returned_to || corrects_table; }
};

// The rule of the first idiom that fits the code around `address`. Only those that outrank tables, or the others.
std::optional<Rule> match_idiom(const std::vector<Idiom>& idioms, bool outranking, const ElfFile& program,
                                std::endian order, std::uint64_t address, Stop stop);

// The `size` (up to 8) bytes of code at `address`.
std::optional<std::uint64_t> code_at(const ElfFile& program, std::uint64_t address, std::size_t size,
                                     std::endian order);

}  // namespace sonde::unwind
