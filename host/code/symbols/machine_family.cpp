#include "host/code/symbols/machine_family.hpp"

#include <elf.h>

#include <algorithm>
#include <array>

namespace sonde {
namespace {

// A 64-bit kernel also runs the 32-bit programs of its family, and tells those the 32-bit name.
struct MachineFamily {
  std::string_view arch_prefix;
  std::uint16_t narrow = 0;
  std::uint16_t wide = 0;
};
constexpr std::array<MachineFamily, 12> machine_families{{
    {"arm", EM_ARM, EM_AARCH64},
    {"aarch64", EM_ARM, EM_AARCH64},
    {"x86", EM_386, EM_X86_64},
    {"i386", EM_386, EM_X86_64},
    {"i486", EM_386, EM_X86_64},
    {"i586", EM_386, EM_X86_64},
    {"i686", EM_386, EM_X86_64},
    {"ppc", EM_PPC, EM_PPC64},
    {"powerpc", EM_PPC, EM_PPC64},
    {"s390", EM_S390, EM_S390},
    {"riscv", EM_RISCV, EM_RISCV},
    {"mips", EM_MIPS, EM_MIPS},
}};

}  // namespace

bool could_run_on(const ElfFile& elf, const Device& device) {
  if (elf.abi().byte_order != device.byte_order) return false;
  if (elf.abi().word_size == WordSize::bits64 && device.word_size == WordSize::bits32) return false;
  const auto* family = std::ranges::find_if(
      machine_families, [&](const MachineFamily& each) { return device.arch.starts_with(each.arch_prefix); });
  return family == machine_families.end() || elf.machine() == family->narrow || elf.machine() == family->wide;
}

std::string_view arch_that_runs(const ElfFile& elf) {
  const auto* family = std::ranges::find_if(machine_families, [&](const MachineFamily& each) {
    return elf.machine() == each.narrow || elf.machine() == each.wide;
  });
  return family != machine_families.end() ? family->arch_prefix : "";
}

}  // namespace sonde
