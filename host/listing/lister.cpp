#include "host/listing/lister.hpp"

#include <elf.h>

#include "host/listing/arm64_lister.hpp"
#include "host/listing/arm_lister.hpp"
#include "host/listing/powerpc_lister.hpp"
#include "host/listing/x86_lister.hpp"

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
