#pragma once

#include <functional>
#include <map>

#include "host/code/listing/lister.hpp"

// Compares listings with what binutils says.
namespace sonde::test {

struct ObjdumpLine {
  std::size_t size = 0;
  std::string mnemonic;  // The first word.
  std::string operands;  // The rest, with any comment.
};

ElfFile open_elf(const std::string& path);

// `objdump` is the command with any options, such as "powerpc-linux-gnu-objdump -M raw".
std::map<std::uint64_t, ObjdumpLine> objdump_lines(const std::string& objdump, const std::string& path);

// The functions that .eh_frame describes, which in a stripped library are many more than have a symbol.
std::vector<ElfFunction> functions_with_frames(const std::string& objdump, const std::string& path);

struct Agreement {
  std::size_t instructions = 0;
  std::size_t accesses = 0;  // Instructions that touch memory.
  std::size_t branches = 0;  // Those with a target.
  std::size_t texts = 0;     // Those with objdump's mnemonic, whose operands can be compared as text too.
  std::size_t undecoded = 0;
  std::size_t data = 0;
  std::size_t wrong = 0;
};

// Says what is wrong with an instruction, or nothing.
using Judge = std::function<std::string(const isa::Item&, const ObjdumpLine&)>;

// Lists the functions, and checks that the items cover them and that each instruction has objdump's boundaries and
// operands, and satisfies `judge`. Prints the counts, and a fault of each mnemonic.
Agreement compare_with_objdump(const std::string& objdump, const std::string& path,
                               const std::vector<ElfFunction>& functions, const Judge& judge);

// Such as "r3 = load4 r4+r5*8-16; r4 = r4+8; call 0x40?". Registers have their DWARF numbers.
std::string describe(const isa::Instruction& instruction);

}  // namespace sonde::test
