#include "host/code/symbols/kernel_offset.hpp"

#include <set>

#include <gelf.h>

namespace sonde {
namespace {

// 32-bit ARM has no KASLR, and a PowerPC kernel that can move is position-independent.
bool cannot_move(const ElfFile& vmlinux) {
  GElf_Ehdr header{};
  return gelf_getehdr(vmlinux.handle(), &header) != nullptr && header.e_type == ET_EXEC &&
         (header.e_machine == EM_ARM || header.e_machine == EM_PPC);
}

}  // namespace

// Both recorders start the map at _text if kallsyms lists it, else at _stext. The map's end often tells which.
std::optional<std::uint64_t> kernel_offset(const ElfFile& vmlinux, const std::optional<Mapping>& map) {
  constexpr std::uint64_t smallest_step = 4096;
  if (!map) return cannot_move(vmlinux) ? std::optional<std::uint64_t>{0} : std::nullopt;
  std::set<std::uint64_t> offsets;
  for (const char* name : {"_text", "_stext"}) {
    const auto start = vmlinux.symbol_value(name);
    if (start && (value_of(map->start) - *start) % smallest_step == 0) offsets.insert(value_of(map->start) - *start);
  }
  for (const char* name : {"_etext", "_edata"}) {
    const auto end = vmlinux.symbol_value(name);
    if (end && offsets.contains(value_of(map->end) - *end)) return value_of(map->end) - *end;
  }
  if (offsets.contains(0)) return 0;
  return offsets.size() == 1 && !cannot_move(vmlinux) ? std::optional{*offsets.begin()} : std::nullopt;
}

}  // namespace sonde
