#include "host/code/symbols/vmlinux.hpp"

#include <set>

#include <dwarf.h>
#include <gelf.h>

#include "common/abi/btf_enums.hpp"
#include "host/code/symbols/split_search.hpp"

namespace sonde {
namespace {

// 32-bit ARM has no KASLR, and a PowerPC kernel that can move is position-independent.
bool cannot_move(const ElfFile& vmlinux) {
  GElf_Ehdr header{};
  return gelf_getehdr(vmlinux.handle(), &header) != nullptr && header.e_type == ET_EXEC &&
         (header.e_machine == EM_ARM || header.e_machine == EM_PPC);
}

// Compilers give a negative value a signed form. The forms of fixed size are not sign-extended.
std::optional<std::int64_t> enumerator_value(Dwarf_Die& die) {
  Dwarf_Attribute attribute{};
  if (dwarf_attr(&die, DW_AT_const_value, &attribute) == nullptr) return std::nullopt;
  if (const auto form = dwarf_whatform(&attribute); form == DW_FORM_sdata || form == DW_FORM_implicit_const) {
    Dwarf_Sword value = 0;
    return dwarf_formsdata(&attribute, &value) == 0 ? std::optional<std::int64_t>{value} : std::nullopt;
  }
  const auto value = number_attribute(die, DW_AT_const_value);
  return value ? std::optional{static_cast<std::int64_t>(*value)} : std::nullopt;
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

EnumValues KernelEnums::values_of(const EnumNames& names) {
  if (const auto btf = vmlinux_.section_bytes(".BTF"); !btf.empty()) {
    BtfEnums search{names};
    search.open([btf](std::uint64_t offset, std::size_t size) {
      const auto rest = btf.subspan(static_cast<std::size_t>(std::min<std::uint64_t>(offset, btf.size())));
      const auto piece = rest.first(std::min(size, rest.size()));
      return Bytes{piece.begin(), piece.end()};
    });
    while (search.read_piece()) continue;
    return search.values();
  }
  if (!from_dwarf_) from_dwarf_ = read_dwarf();
  EnumValues values;
  for (const auto& name : names) {
    const auto found = from_dwarf_->find(name);
    if (found != from_dwarf_->end() && found->second) values.emplace(name, *found->second);
  }
  return values;
}

KernelEnums::Table KernelEnums::read_dwarf() const {
  Table table;
  for_each_whole_unit(vmlinux_, [&](Dwarf_Die& unit, std::uint8_t) {
    walk_below(unit, [&](Dwarf_Die& die, std::size_t) {
      const int tag = dwarf_tag(&die);
      if (const char* name = tag == DW_TAG_enumerator ? dwarf_diename(&die) : nullptr) {
        const auto value = enumerator_value(die);
        if (auto& known = table.try_emplace(name, value).first->second; known != value) known.reset();
      }
      return tag == DW_TAG_enumeration_type;
    });
  });
  return table;
}

}  // namespace sonde
