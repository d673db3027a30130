#pragma once

#include <string_view>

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
                                std::endian order, std::uint64_t address, FrameStop stop);

// The `size` (up to 8) bytes of code at `address`.
std::optional<std::uint64_t> code_at(const ElfFile& program, std::uint64_t address, std::size_t size,
                                     std::endian order);

// A register as the kernel numbers it in samples (arch/*/include/uapi/asm/perf_regs.h), and its slot.
struct PerfRegister {
  std::uint8_t number = 0;
  std::uint8_t slot = 0;
};

// What the unwinder has to know of an instruction set and its calling convention.
struct Isa {
  std::uint16_t machine = 0;  // As in an ELF header.
  WordSize word_size = WordSize::bits32;
  std::vector<PerfRegister> perf_registers;  // Of two for one slot, the higher number wins.
  std::vector<std::uint8_t> dwarf_numbers;   // By slot.
  std::uint8_t sp = 0;
  std::uint8_t pc = 0;
  std::optional<std::uint8_t> link;  // Without one, a call pushes its return address.
  SlotSet callee_saved = 0;
  std::int32_t cfa_bias = 0;              // The CFA, less the caller's stack pointer.
  std::uint32_t red_zone = 0;             // The bytes below the stack pointer that a function may keep values in.
  bool has_back_chain = false;            // Each frame opens with its caller's address, and the outermost with null.
  std::optional<std::endian> code_order;  // For reading idioms. Nothing if it is the file's.
  std::vector<Idiom> idioms;
  bool (*call_precedes)(const ElfFile& program, std::uint64_t return_address) = nullptr;

  std::size_t word_bytes() const { return static_cast<std::size_t>(word_size); }
  std::optional<std::uint8_t> slot_of(std::uint64_t dwarf_number) const;
  // The rule for code that has pushed that many bytes since it was called, and changed nothing else.
  Rule leaf_rule(UnwindMethod method, std::int32_t pushed = 0) const;
  // The rule for a signal frame. `slots` are saved one word each, from that many bytes above the stack pointer.
  Rule signal_rule(std::int32_t offset, const std::vector<std::uint8_t>& slots) const;
};

// In a signal frame's list, a word that is of no use.
constexpr std::uint8_t no_slot = 0xff;

// The numbers from 0 to `count` - 1, and then `more`.
std::vector<std::uint8_t> counting(std::uint8_t count, std::initializer_list<std::uint8_t> more = {});
// The first `count` registers with their own numbers as slots, and then `more`.
std::vector<PerfRegister> perf_in_order(std::uint8_t count, std::initializer_list<PerfRegister> more);

const Isa& arm_isa();
Rule arm_signal_rule(bool with_info);
const Isa& arm64_isa();
const Isa& i386_isa();
const Isa& x86_64_isa();
const Isa& powerpc_isa(WordSize word_size);
const Isa& s390x_isa();

// For a thread of that word size, on a kernel whose `uname -m` is `arch`. Null if there is no unwinder.
const Isa* isa_of(std::string_view arch, WordSize word_size);

// Follows arm64 code from `address` to a return, and gives what that does to the stack. It is there for the vdso,
// which Linux links without CFI. Nothing if no path tells.
std::optional<Rule> follow_arm64_code(const ElfFile& program, std::uint64_t address);

// Follows i386 code from `address` to a return, and gives what that does to the stack. It is there for the vdso, which
// Linux compiles without CFI. It knows only integer instructions, and takes every call to return.
std::optional<Rule> follow_i386_code(const ElfFile& program, std::uint64_t address);

}  // namespace sonde::unwind
