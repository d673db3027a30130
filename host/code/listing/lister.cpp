#include "host/code/listing/lister.hpp"

#include <elf.h>

namespace sonde {

std::unique_ptr<Lister> Lister::of(const ElfFile& program, const ElfFile* symtab) {
  switch (program.machine()) {
    case EM_ARM:
      return arm_lister(program, symtab);
    case EM_AARCH64:
      return arm64_lister(program, symtab);
    case EM_PPC:
    case EM_PPC64:
      return powerpc_lister(program, symtab);
    case EM_X86_64:
      return program.abi().word_size == WordSize::bits64 ? x86_lister(program) : nullptr;
    default:
      return nullptr;
  }
}

}  // namespace sonde
