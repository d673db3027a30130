#include "host/code/symbols/split_unit.hpp"

#include <sys/mman.h>

#include <dwarf.h>

#include "host/code/symbols/debug_sections.hpp"
#include "host/code/symbols/elf_image.hpp"

// libdw joins a skeleton only to the file that it names, wherever on the host that is, and before version 0.191 never
// to a package. So it is given a stand-in for the skeleton, which names a file of ours in memory.
namespace sonde {
namespace {

// A unit of one DIE.
class SkeletonWriter {
 public:
  explicit SkeletonWriter(std::endian order) : order_{order} {}

  void add_number(unsigned name, unsigned form, std::uint64_t value, std::size_t width) {
    declare(name, form);
    append_unsigned(die_, value, width, order_);
  }
  void add_text(unsigned name, std::string_view text) {
    declare(name, DW_FORM_string);
    append(die_, as_bytes(text));
    die_.push_back(0);
  }

  Bytes abbreviations() const {
    Bytes all{1, DW_TAG_compile_unit, DW_CHILDREN_no};
    append(all, attributes_);
    all.resize(all.size() + 3);  // The end of the attributes, and of the table.
    return all;
  }
  Bytes unit(bool is_version_5, std::uint8_t address_size, std::uint64_t id) const {
    Bytes all;
    append_unsigned(all, (is_version_5 ? 16 : 7) + die_.size(), 4, order_);
    append_unsigned(all, is_version_5 ? 5 : 4, 2, order_);
    if (is_version_5) all.insert(all.end(), {DW_UT_skeleton, address_size});
    append_unsigned(all, 0, 4, order_);
    append_unsigned(all, is_version_5 ? id : address_size, is_version_5 ? 8 : 1, order_);
    append(all, die_);
    return all;
  }

 private:
  // In LEB128, where no name needs more than two bytes.
  void declare(unsigned name, unsigned form) {
    for (const unsigned byte : {name | 0x80, name >> 7, form}) attributes_.push_back(static_cast<std::uint8_t>(byte));
  }

  std::endian order_;
  Bytes attributes_;
  Bytes die_{1};
};

// It shares the program's tables, which can be far larger than one unit.
std::optional<ElfFile> stand_in_for(Dwarf_Die& skeleton, TargetAbi abi, const std::string& dwo_path) {
  Dwarf_Half version = 0;
  std::uint8_t address_size = 0;
  dwarf_cu_info(skeleton.cu, &version, nullptr, nullptr, nullptr, nullptr, &address_size, nullptr);
  SkeletonWriter writer{abi.byte_order};
  writer.add_text(DW_AT_GNU_dwo_name, dwo_path);
  writer.add_number(DW_AT_GNU_dwo_id, DW_FORM_data8, unit_id(skeleton), 8);
  if (const char* folder = text_attribute(skeleton, DW_AT_comp_dir)) writer.add_text(DW_AT_comp_dir, folder);
  if (Dwarf_Addr base = 0; dwarf_lowpc(&skeleton, &base) == 0) {
    writer.add_number(DW_AT_low_pc, DW_FORM_addr, base, address_size);
  }
  for (const unsigned name : std::initializer_list<unsigned>{DW_AT_addr_base, DW_AT_GNU_addr_base, DW_AT_rnglists_base,
                                                             DW_AT_GNU_ranges_base, DW_AT_stmt_list}) {
    const auto offset = number_attribute(skeleton, name);
    if (offset > UINT32_MAX) return std::nullopt;
    if (offset) writer.add_number(name, DW_FORM_sec_offset, *offset, 4);
  }

  const Bytes unit = writer.unit(version >= 5, address_size, unit_id(skeleton));
  const Bytes abbreviations = writer.abbreviations();
  SectionsByName own{{".debug_info", unit}, {".debug_abbrev", abbreviations}};
  SectionsByName shared;
  Elf* program = dwarf_getelf(dwarf_cu_getdwarf(skeleton.cu));
  for (const std::string name :
       {".debug_addr", ".debug_ranges", ".debug_rnglists", ".debug_line", ".debug_line_str", ".debug_str"}) {
    if (name == ".debug_line" && !number_attribute(skeleton, DW_AT_stmt_list)) continue;  // It was not opened.
    shared[name] = unpacked_bytes(program, name);
    own[name] = as_bytes("-");
  }
  auto stand_in = ElfFile::open(elf_image(abi, own));
  if (!stand_in) return std::nullopt;
  for (const ElfSection& section : stand_in->sections()) {
    const auto bytes = shared.find(std::string{section.name});
    if (bytes != shared.end()) replace_section_bytes(stand_in->handle(), section.index, bytes->second);
  }
  return stand_in;
}

}  // namespace

const char* split_file_name(Dwarf_Die& unit) {
  const char* name = text_attribute(unit, DW_AT_dwo_name);
  return name != nullptr ? name : text_attribute(unit, DW_AT_GNU_dwo_name);
}

std::optional<SplitUnit> SplitUnit::join(Dwarf_Die& skeleton, TargetAbi abi, ByteView dwo) {
  const File file{::memfd_create("dwo", MFD_CLOEXEC)};
  if (!file || !file.write_all(dwo)) return std::nullopt;
  auto stand_in = stand_in_for(skeleton, abi, "/proc/self/fd/" + std::to_string(file.descriptor()));
  Dwarf_CU* unit = nullptr;
  Dwarf_Die lines{};
  Dwarf_Die entries{};
  if (!stand_in || dwarf_get_units(stand_in->dwarf(), nullptr, &unit, nullptr, nullptr, &lines, &entries) != 0 ||
      entries.addr == nullptr) {
    return std::nullopt;
  }
  return SplitUnit{std::move(*stand_in), lines, entries};
}

}  // namespace sonde
