#include "host/symbols/elf_file.hpp"

#include <algorithm>

#include <elfutils/libdw.h>
#include <gelf.h>

namespace sonde {
namespace {

std::vector<GElf_Phdr> program_headers(Elf* elf, std::uint32_t type) {
  std::vector<GElf_Phdr> headers;
  GElf_Phdr header{};
  for (int i = 0; gelf_getphdr(elf, i, &header) != nullptr; ++i) {
    if (header.p_type == type) headers.push_back(header);
  }
  return headers;
}

// The first section of that type after `section`, or from the start if that is null.
Elf_Scn* next_section(Elf* elf, Elf_Scn* section, std::uint32_t type) {
  while ((section = elf_nextscn(elf, section)) != nullptr) {
    GElf_Shdr header{};
    if (gelf_getshdr(section, &header) != nullptr && header.sh_type == type) break;
  }
  return section;
}

Bytes build_id_among(Elf_Data* notes) {
  if (notes == nullptr) return {};
  const ByteView bytes{static_cast<const std::uint8_t*>(notes->d_buf), notes->d_size};
  GElf_Nhdr note{};
  std::size_t name_at = 0;
  std::size_t content_at = 0;
  for (std::size_t at = 0; (at = gelf_getnote(notes, at, &note, &name_at, &content_at)) != 0;) {
    if (note.n_type != NT_GNU_BUILD_ID || text_before_nul(bytes.subspan(name_at, note.n_namesz)) != "GNU") continue;
    const auto id = bytes.subspan(content_at, note.n_descsz);
    return {id.begin(), id.end()};
  }
  return {};
}

// objcopy --only-keep-debug keeps the addresses of segments but not their offsets. Read-only segments that follow the
// ELF header with no spare page between them can only have lain in the file as they lie in memory.
std::vector<ElfSegment> segments_of_debug_file(const std::vector<GElf_Phdr>& loads) {
  std::vector<ElfSegment> segments;
  if (loads.front().p_offset != 0) return segments;
  const auto base = loads.front().p_vaddr;
  auto end = base;
  for (const auto& load : loads) {
    if ((load.p_flags & PF_W) != 0 || load.p_vaddr < end || load.p_vaddr - end >= load.p_align) break;
    segments.push_back({load.p_vaddr - base, load.p_memsz, load.p_vaddr});
    end = load.p_vaddr + load.p_memsz;
  }
  return segments;
}

ByteView at_most(ByteView bytes, std::uint64_t size) {
  return bytes.first(static_cast<std::size_t>(std::min<std::uint64_t>(size, bytes.size())));
}

}  // namespace

std::optional<ElfFile> ElfFile::open(File file) {
  static const bool library_ready = elf_version(EV_CURRENT) != EV_NONE;
  // Read, not mapped: a file that a build truncates meanwhile must not raise SIGBUS.
  Handle elf{library_ready ? elf_begin(file.descriptor(), ELF_C_READ, nullptr) : nullptr, elf_end};
  GElf_Ehdr header{};
  if (!elf || gelf_getehdr(elf.get(), &header) == nullptr) return std::nullopt;
  const TargetAbi abi{header.e_ident[EI_CLASS] == ELFCLASS64 ? WordSize::bits64 : WordSize::bits32,
                      header.e_ident[EI_DATA] == ELFDATA2MSB ? std::endian::big : std::endian::little};
  return ElfFile{std::move(file), std::move(elf), header.e_machine, abi, header.e_entry};
}

Bytes ElfFile::build_id() const {
  for (Elf_Scn* section = nullptr; (section = next_section(elf_.get(), section, SHT_NOTE)) != nullptr;) {
    if (auto id = build_id_among(elf_getdata(section, nullptr)); !id.empty()) return id;
  }
  // sstrip leaves no section headers.
  for (const auto& note : program_headers(elf_.get(), PT_NOTE)) {
    auto id = build_id_among(elf_getdata_rawchunk(elf_.get(), static_cast<std::int64_t>(note.p_offset),
                                                  static_cast<std::size_t>(note.p_filesz),
                                                  note.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR));
    if (!id.empty()) return id;
  }
  return {};
}

std::vector<ElfSegment> ElfFile::segments() const {
  const auto loads = program_headers(elf_.get(), PT_LOAD);
  const auto lacks_its_code = [](const GElf_Phdr& load) {
    return (load.p_flags & (PF_X | PF_W)) == PF_X && load.p_filesz < load.p_memsz;
  };
  if (std::ranges::any_of(loads, lacks_its_code)) return segments_of_debug_file(loads);
  std::vector<ElfSegment> segments;
  segments.reserve(loads.size());
  for (const auto& load : loads) segments.push_back({load.p_offset, load.p_filesz, load.p_vaddr});
  return segments;
}

bool ElfFile::has_symtab() const { return next_section(elf_.get(), nullptr, SHT_SYMTAB) != nullptr; }

std::vector<ElfFunction> ElfFile::functions() const {
  std::vector<ElfFunction> functions;
  Elf_Scn* section = next_section(elf_.get(), nullptr, has_symtab() ? SHT_SYMTAB : SHT_DYNSYM);
  GElf_Shdr header{};
  if (section == nullptr || gelf_getshdr(section, &header) == nullptr) return functions;
  Elf_Data* table = elf_getdata(section, nullptr);
  GElf_Sym symbol{};
  for (int i = 0; table != nullptr && gelf_getsym(table, i, &symbol) != nullptr; ++i) {
    const auto type = GELF_ST_TYPE(symbol.st_info);
    const bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
    // Hand-written assembly often has a size and no type.
    if ((!is_function && type != STT_NOTYPE) || symbol.st_size == 0 || symbol.st_shndx == SHN_UNDEF) continue;
    const char* stored_name = elf_strptr(elf_.get(), header.sh_link, symbol.st_name);
    std::string_view name = stored_name != nullptr ? stored_name : "";
    name = name.substr(0, name.find('@'));  // A symbol version.
    // $a, $t, $d and $x mark the kind of bytes that follow, not a function.
    if (name.empty() || (!is_function && name.starts_with('$'))) continue;
    const std::uint64_t thumb_bit = machine_ == EM_ARM && is_function ? 1 : 0;
    functions.push_back({symbol.st_value & ~thumb_bit, symbol.st_size, std::string{name},
                         GELF_ST_BIND(symbol.st_info) == STB_LOCAL, (symbol.st_value & thumb_bit) != 0});
  }
  return functions;
}

ByteView ElfFile::stored_bytes(std::uint64_t offset, std::uint64_t size) const {
  if (size == 0 || size > SIZE_MAX || offset > INT64_MAX) return {};
  const Elf_Data* data =
      elf_getdata_rawchunk(elf_.get(), static_cast<std::int64_t>(offset), static_cast<std::size_t>(size), ELF_T_BYTE);
  return data != nullptr ? ByteView{static_cast<const std::uint8_t*>(data->d_buf), data->d_size} : ByteView{};
}

ByteView ElfFile::bytes_from(std::uint64_t address) const {
  if (!loaded_) {
    loaded_.emplace();
    for (const auto& load : program_headers(elf_.get(), PT_LOAD)) {
      loaded_->push_back({load.p_vaddr, stored_bytes(load.p_offset, load.p_filesz)});
    }
  }
  for (const auto& range : *loaded_) {
    if (address >= range.address && address - range.address < range.bytes.size()) {
      return range.bytes.subspan(static_cast<std::size_t>(address - range.address));
    }
  }
  return {};
}

std::optional<ElfRange> ElfFile::segment(std::uint32_t type) const {
  const auto headers = program_headers(elf_.get(), type);
  if (headers.empty()) return std::nullopt;
  return ElfRange{headers.front().p_vaddr, at_most(bytes_from(headers.front().p_vaddr), headers.front().p_filesz)};
}

std::vector<ElfRange> ElfFile::code() const {
  std::vector<ElfRange> ranges;
  for (Elf_Scn* section = nullptr; (section = next_section(elf_.get(), section, SHT_PROGBITS)) != nullptr;) {
    GElf_Shdr header{};
    if (gelf_getshdr(section, &header) == nullptr || (header.sh_flags & SHF_EXECINSTR) == 0) continue;
    ranges.push_back({header.sh_addr, at_most(bytes_from(header.sh_addr), header.sh_size)});
  }
  if (!ranges.empty()) return ranges;
  for (const auto& load : program_headers(elf_.get(), PT_LOAD)) {
    if ((load.p_flags & PF_X) != 0) ranges.push_back({load.p_vaddr, bytes_from(load.p_vaddr)});
  }
  return ranges;
}

Dwarf* ElfFile::dwarf() const {
  if (!dwarf_) dwarf_.emplace(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr), dwarf_end);
  return dwarf_->get();
}

}  // namespace sonde
