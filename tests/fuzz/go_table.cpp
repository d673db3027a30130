// Input: an ELF file. It reaches Go's table, the rules that come of it, and the analysis of arm64 code.
#include <cstdlib>

#include "host/code/symbols/machine_family.hpp"
#include "host/code/unwind/go_rules.hpp"

// libelf 0.188 does not free the section names that elf_strptr has read from some damaged files.
extern "C" const char* __lsan_default_suppressions() { return "leak:libelf.so"; }

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sonde;
  using namespace sonde::unwind;
  const auto elf = ElfFile::open(Bytes{data, data + size});
  if (!elf) return 0;
  if (elf->machine() == arm64_isa().machine) {
    Arm64Frames frames{*elf};
    for (std::uint64_t distance = 0; distance < 512; distance += 4) frames.rule_at(elf->entry() + distance);
    arm64_start_up_code(*elf, elf->entry());
  }
  const auto table = GoTable::find(*elf);
  const Isa* isa = isa_of(arch_that_runs(*elf), elf->abi().word_size);
  if (!table || isa == nullptr) return 0;
  GoRules rules{*isa, {}, *elf, *table};
  std::uint64_t end = 0;
  for (const GoFunction& function : table->functions()) {
    if (function.address < end || function.size == 0 || function.size > size || function.name.empty()) std::abort();
    end = function.address + function.size;
    for (auto address = function.address; address < end && address - function.address < 64; address += 4) {
      const auto frames = table->frames_at(address, std::nullopt);
      if (!frames.empty() && frames.back().inlined) std::abort();
      for (const auto stop : {FrameStop::interrupted, FrameStop::in_call}) {
        rules.rule_at(function, address, stop, std::nullopt);
      }
    }
  }
  return 0;
}
