#include "host/code/symbols/split_file.hpp"

#include <algorithm>
#include <array>

#include <dwarf.h>

#include "host/code/symbols/debug_sections.hpp"
#include "host/code/symbols/dwarf_entries.hpp"
#include "host/code/symbols/elf_image.hpp"

namespace sonde {
namespace {

constexpr const char* split_info = ".debug_info.dwo";
constexpr const char* split_types = ".debug_types.dwo";
constexpr const char* split_strings = ".debug_str.dwo";
constexpr const char* split_string_offsets = ".debug_str_offsets.dwo";
constexpr const char* package_index = ".debug_cu_index";
constexpr std::uint64_t most_split_bytes = INT32_MAX;

// By DW_SECT_*. Lines come from the program, and macros are of no use.
using PackageColumns = std::array<std::string_view, 9>;
constexpr PackageColumns gnu_columns{
    "", split_info, "", ".debug_abbrev.dwo", "", ".debug_loc.dwo", split_string_offsets};
constexpr PackageColumns dwarf5_columns{
    "", split_info,           "", ".debug_abbrev.dwo", "", ".debug_loclists.dwo", split_string_offsets,
    "", ".debug_rnglists.dwo"};

bool is_wanted_split_section(std::string_view name) {
  const auto is_in = [&](const PackageColumns& columns) { return std::ranges::count(columns, name) == 1; };
  return is_in(gnu_columns) || is_in(dwarf5_columns) || name == split_strings || name == split_types ||
         name == package_index;
}

// A package has one table of strings for all its units. This picks those of one, and changes its offsets to match.
// Nothing if they are damaged, or no smaller than the whole.
std::optional<Bytes> own_strings(ByteView unit, Bytes& offsets, ByteView strings, std::endian order) {
  Cursor header{unit, order};
  const std::size_t width = header.u32() == UINT32_MAX ? 8 : 4;
  if (width == 8) header.u64();
  Cursor in{offsets, order};
  const auto opening = in.take(header.u16() >= 5 ? 2 * width : 0);
  Bytes moved{opening.begin(), opening.end()};
  Bytes own;
  while (in.ok() && !in.rest().empty()) {
    const std::uint64_t offset = width == 8 ? in.u64() : in.u32();
    if (offset >= strings.size() || own.size() > strings.size()) return std::nullopt;
    append_unsigned(moved, own.size(), width, order);
    append(own, as_bytes(text_before_nul(strings.subspan(static_cast<std::size_t>(offset)))));
    own.push_back(0);
  }
  if (!in.ok()) return std::nullopt;
  offsets = std::move(moved);
  return own;
}

// libdw trusts the last string to end, and reads the length of a table before it checks that there is one.
Bytes checked_image(TargetAbi abi, const SectionsByName& sections) {
  std::uint64_t total = 0;
  for (const auto& [name, bytes] : sections) {
    if (!bytes.empty() && (name == split_strings ? bytes.back() != 0 : bytes.size() < 4)) return {};
    total += bytes.size();
  }
  return total <= most_split_bytes ? elf_image(abi, sections) : Bytes{};
}

}  // namespace

PackageIndex read_package_index(ByteView index, std::endian order) {
  Cursor in{index, order};
  const bool is_gnu = in.u32() == 2;
  const std::uint64_t columns = in.u32();
  const std::uint64_t units = in.u32();
  const std::uint64_t slots = in.u32();
  const PackageColumns& names = is_gnu ? gnu_columns : dwarf5_columns;
  if ((!is_gnu && Cursor{index, order}.u16() != 5) || columns > names.size()) return {};
  Cursor ids{in.take(slots * 8), order};
  Cursor rows{in.take(slots * 4), order};
  const ByteView kinds = in.take(columns * 4);
  const ByteView offsets = in.take(units * columns * 4);
  const ByteView sizes = in.take(units * columns * 4);
  if (!in.ok()) return {};

  const auto cell = [&](ByteView table, std::uint64_t at) {
    return load<std::uint32_t>(&table[static_cast<std::size_t>(at * 4)], order);
  };
  PackageIndex package;
  while (!ids.rest().empty()) {
    const std::uint64_t id = ids.u64();
    const std::uint64_t row = rows.u32();  // From 1, since 0 marks a free slot.
    if (row > units) return {};
    if (row == 0 || package.contains(id)) continue;
    auto& parts = package[id];
    for (std::uint64_t column = 0; column < columns; ++column) {
      const auto kind = cell(kinds, column);
      const auto at = (row - 1) * columns + column;
      if (kind < names.size() && !names[kind].empty())
        parts.push_back({names[kind], cell(offsets, at), cell(sizes, at)});
    }
  }
  return package;
}

bool SplitFile::is_one(const ElfFile& elf) { return elf.section(split_info) || elf.section(".zdebug_info.dwo"); }

SplitFile::SplitFile(ElfFile elf) : elf_{std::move(elf)} {
  if (!is_one(elf_)) return;
  made_ = unpack_sections(elf_.handle());
  // With -fdebug-types-section, GCC gives each type a section of its own.
  std::map<std::string, std::vector<ByteView>> pieces;
  std::uint64_t total = 0;
  for (const ElfSection& section : elf_.sections()) {
    const auto name = plain_section_name(section.name);
    if (!is_wanted_split_section(name)) continue;
    total += pieces[name].emplace_back(unpacked_bytes(elf_.handle(), section.index)).size();
    if (total > 2 * most_split_bytes) return;
  }
  for (const auto& [name, parts] : pieces) {
    sections_[name] = parts.front();
    if (parts.size() == 1 || (name != split_info && name != split_types)) continue;
    Bytes& joined = made_.emplace_back();
    for (const ByteView part : parts) append(joined, part);
    sections_[name] = joined;
  }
  if (const auto index = sections_.find(package_index); index != sections_.end()) {
    package_ = read_package_index(index->second, elf_.abi().byte_order);
    if (package_.empty()) sections_.clear();
  }
}

std::vector<std::uint64_t> SplitFile::unit_ids() const {
  std::vector<std::uint64_t> ids;
  for (const auto& unit : package_) ids.push_back(unit.first);
  const auto whole = is_package() ? std::nullopt : ElfFile::open(checked_image(elf_.abi(), sections_));
  for_each_unit(whole ? whole->dwarf() : nullptr, [&](Dwarf_Die& die, std::uint8_t type) {
    if (type == DW_UT_split_compile) ids.push_back(unit_id(die));
  });
  return ids;
}

Bytes SplitFile::image_of(std::uint64_t id) const {
  if (is_package()) {
    const auto unit = package_.find(id);
    return unit != package_.end() ? image_from_package(unit->second) : Bytes{};
  }
  return std::ranges::count(unit_ids(), id) != 0 ? checked_image(elf_.abi(), sections_) : Bytes{};
}

Bytes SplitFile::image_from_package(const std::vector<PackagePart>& parts) const {
  const auto whole = [&](const std::string& name) {
    return sections_.contains(name) ? sections_.at(name) : ByteView{};
  };
  SectionsByName own;
  for (const PackagePart& part : parts) {
    const std::string name{part.section};
    const auto bytes = TargetReader{whole(name), elf_.abi()}.bytes_at(part.offset, part.size);
    if (!bytes) return {};
    own[name] = *bytes;
  }
  Bytes offsets{own[split_string_offsets].begin(), own[split_string_offsets].end()};
  const auto strings = own_strings(own[split_info], offsets, whole(split_strings), elf_.abi().byte_order);
  own[split_string_offsets] = offsets;
  own[split_strings] = strings ? ByteView{*strings} : whole(split_strings);
  return checked_image(elf_.abi(), own);
}

}  // namespace sonde
