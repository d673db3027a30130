#include "host/code/types/dwarf_index.hpp"

#include <dwarf.h>

#include "host/code/symbols/split_search.hpp"

namespace sonde::types {
namespace {

constexpr std::size_t most_name_parts = 32;

bool is_record_tag(int tag) {
  return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

// A list of locations may name an address too, but only to say that a local has the same value as what lies there.
std::optional<std::uint64_t> fixed_address(Dwarf_Die& variable) {
  Dwarf_Attribute location{};
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (dwarf_getlocation(dwarf_attr(&variable, DW_AT_location, &location), &operations, &count) != 0) return {};
  // Clang merges globals, and gives each as an offset into the whole.
  if (count == 0 || count > 2 || (count == 2 && operations[1].atom != DW_OP_plus_uconst)) return {};
  Dwarf_Addr address = operations->number;
  Dwarf_Attribute indexed{};
  const bool is_indexed = (operations->atom == DW_OP_addrx || operations->atom == DW_OP_GNU_addr_index) &&
                          dwarf_getlocation_attr(&location, operations, &indexed) == 0 &&
                          dwarf_formaddr(&indexed, &address) == 0;
  if ((operations->atom != DW_OP_addr && !is_indexed) || is_discarded(address)) return {};
  return address + (count == 2 ? operations[1].number : 0);
}

}  // namespace

DwarfIndex::DwarfIndex(const ElfFile* debug) {
  if (debug == nullptr || debug->dwarf() == nullptr) return;
  bool is_sound = true;
  const auto read = [&](Dwarf_Die& die, std::uint8_t type) {
    if (type == DW_UT_compile || type == DW_UT_partial || type == DW_UT_type) is_sound = read_unit(die) && is_sound;
  };
  if (!for_each_whole_unit(*debug, read)) is_sound = false;
  for_each_unit(dwarf_getalt(debug->dwarf()), read);
  if (!is_sound) debug->note_damage("some of its DWARF cannot be read");
}

bool DwarfIndex::read_unit(Dwarf_Die& unit) {
  const int language = dwarf_srclang(&unit);
  const bool is_c =
      language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 || language == DW_LANG_C11;
  std::vector<Dwarf_Die> path;
  return walk_below(unit, [&](Dwarf_Die& die, std::size_t depth) {
    path.resize(depth);
    const int tag = dwarf_tag(&die);
    const bool is_scope = is_record_tag(tag) || tag == DW_TAG_namespace;
    const bool is_named = is_scope || tag == DW_TAG_typedef || tag == DW_TAG_enumeration_type;
    if (is_named && depth > 0) {
      const int outer = dwarf_tag(&path.back());
      if (is_record_tag(outer) || outer == DW_TAG_namespace) parents_.emplace(die.addr, path.back());
    }
    path.push_back(die);
    if (tag == DW_TAG_variable) add_variable(die);
    if (is_record_tag(tag)) add_definition(die);
    if (tag == DW_TAG_subprogram) {
      for_each_range(die, [&](std::uint64_t start, std::uint64_t end) {
        if (!is_discarded(start)) functions_.add(start, end, die);
      });
      return dwarf_hasattr(&die, DW_AT_declaration) == 0;
    }
    return tag == DW_TAG_lexical_block || (is_scope && !is_c);
  });
}

void DwarfIndex::add_variable(Dwarf_Die& die) {
  if (dwarf_hasattr(&die, DW_AT_declaration) != 0) {
    const char* name = text_attribute(die, DW_AT_linkage_name);
    if (name == nullptr) name = text_attribute(die, DW_AT_name);
    if (name != nullptr) externals_.emplace(name, die);
  } else if (const auto address = fixed_address(die)) {
    globals_.emplace(*address, die);
  }
}

void DwarfIndex::add_definition(Dwarf_Die& die) {
  if (dwarf_hasattr(&die, DW_AT_byte_size) == 0) return;
  auto& known = definitions_.try_emplace(full_name(die), die).first->second;
  if (!known) return;
  const auto differs = [&](unsigned name) { return number_attribute(die, name) != number_attribute(*known, name); };
  if (differs(DW_AT_byte_size) || differs(DW_AT_decl_line)) known.reset();
}

std::optional<Dwarf_Die> DwarfIndex::function_at(std::uint64_t address) {
  const Dwarf_Die* found = functions_.find(address);
  return found != nullptr ? std::optional{*found} : std::nullopt;
}

std::optional<DwarfIndex::Global> DwarfIndex::global_before(std::uint64_t address) const {
  auto found = globals_.upper_bound(address);
  if (found == globals_.begin()) return std::nullopt;
  --found;
  return Global{found->first, found->second};
}

std::optional<Dwarf_Die> DwarfIndex::external(std::string_view symbol) const {
  const auto found = externals_.find(symbol);
  return found != externals_.end() ? std::optional{found->second} : std::nullopt;
}

std::optional<Dwarf_Die> DwarfIndex::definition_of(Dwarf_Die& declaration) const {
  if (const auto in_type_unit = die_attribute(declaration, DW_AT_signature)) return in_type_unit;
  const auto found = definitions_.find(full_name(declaration));
  return found != definitions_.end() && !found->first.empty() ? found->second : std::nullopt;
}

std::string DwarfIndex::full_name(Dwarf_Die& type) const {
  const char* own = text_attribute(type, DW_AT_name);
  if (own == nullptr) return {};
  std::string name = own;
  Dwarf_Die scope = type;
  for (std::size_t parts = 1; parts < most_name_parts; ++parts) {
    const auto parent = parents_.find(die_attribute(scope, DW_AT_specification).value_or(scope).addr);
    if (parent == parents_.end()) break;
    scope = parent->second;
    if (const char* outer = text_attribute(scope, DW_AT_name)) name.insert(0, std::string{outer} + "::");
  }
  return name;
}

}  // namespace sonde::types
