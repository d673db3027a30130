#include "tests/host/code/unwind/arm/cfi_oracle.hpp"

#include <fcntl.h>

#include <map>

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

#include "host/code/unwind/arm/code_map.hpp"
#include "host/code/unwind/arm/program_text.hpp"

namespace sonde::test {
namespace {

using Place = arm::SavedRegister::Place;

// $a, $t and $d, by address.
std::map<std::uint32_t, char> mapping_symbols(const ElfFile& file) {
  std::map<std::uint32_t, char> marks;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(file.handle(), section)) != nullptr;) {
    GElf_Shdr header{};
    if (gelf_getshdr(section, &header)->sh_type != SHT_SYMTAB) continue;
    GElf_Sym symbol{};
    for (int i = 0; gelf_getsym(elf_getdata(section, nullptr), i, &symbol) != nullptr; ++i) {
      const std::string_view name = elf_strptr(file.handle(), header.sh_link, symbol.st_name);
      if (name.size() >= 2 && name[0] == '$') marks[static_cast<std::uint32_t>(symbol.st_value)] = name[1];
    }
  }
  return marks;
}

std::optional<std::int32_t> slot_of(Dwarf_Frame* frame, int number) {
  std::array<Dwarf_Op, 3> room{};
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (dwarf_frame_register(frame, number, room.data(), &operations, &count) != 0) return std::nullopt;
  if (count != 2 || operations[1].atom != DW_OP_plus_uconst) return std::nullopt;
  return static_cast<std::int32_t>(operations[1].number);
}

// A register may be both in its slot and still, or again, in place. Only two different slots disagree.
bool saves_agree(const arm::FrameLayout& layout, Dwarf_Frame* frame) {
  for (const int number : {4, 5, 6, 7, 8, 9, 10, 11, 14}) {
    const auto ours = layout.registers.at(static_cast<std::size_t>(number));
    const auto theirs = slot_of(frame, number);
    if (theirs && (ours.place == Place::lost || (ours.place == Place::on_stack && ours.at != *theirs))) return false;
  }
  return true;
}

void compare_at(std::uint32_t address, const arm::CodeMap& map, Dwarf_CFI* cfi, Agreement& result) {
  Dwarf_Frame* frame = nullptr;
  if (dwarf_cfi_addrframe(cfi, address, &frame) != 0) return;
  const std::unique_ptr<Dwarf_Frame, void (*)(void*)> owner{frame, std::free};
  Dwarf_Op* cfa = nullptr;
  std::size_t count = 0;
  if (dwarf_frame_cfa(frame, &cfa, &count) != 0 || count != 1) return;
  const arm::FrameLayout* layout = map.before(address);
  if (layout == nullptr) return result.unknown.push_back(address);
  const bool same_register = layout->cfa_register == cfa->number;
  if (!saves_agree(*layout, frame) ||
      (same_register && layout->cfa_offset != static_cast<std::int32_t>(cfa->number2))) {
    return result.different.push_back(address);
  }
  ++(same_register ? result.same : result.other_register);
}

}  // namespace

ElfFile open_elf(const std::string& path) { return ElfFile::open(File::try_open(path, O_RDONLY)).value(); }

Agreement compare_with_cfi(const ElfFile& stripped, const ElfFile& debug) {
  const arm::CodeMap map{stripped};
  const arm::ProgramText text{stripped};
  const auto marks = mapping_symbols(debug);
  Agreement result;
  for (auto mark = marks.begin(); mark != marks.end() && std::next(mark) != marks.end(); ++mark) {
    if (mark->second == 'd') continue;
    for (auto address = mark->first; address < std::next(mark)->first;) {
      const auto instruction = text.instruction_at(address + (mark->second == 't' ? 1 : 0));
      if (instruction.size == 0) break;
      if (instruction.operation != arm::Operation::padding)
        compare_at(address, map, dwarf_getcfi(debug.dwarf()), result);
      address += instruction.size;
    }
  }
  return result;
}

}  // namespace sonde::test
