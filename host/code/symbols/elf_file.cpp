#include "host/code/symbols/elf_file.hpp"

#include <algorithm>
#include <map>

#include <elfutils/libdw.h>
#include <gelf.h>

#include "host/code/symbols/debug_sections.hpp"
#include "host/code/symbols/dynamic_table.hpp"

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

ByteView bytes_of(const Elf_Data* data) {
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const std::uint8_t*>(data->d_buf), data->d_size};
}

bool lacks_its_code(const GElf_Phdr& load) {
  return (load.p_flags & (PF_X | PF_W)) == PF_X && load.p_filesz < load.p_memsz;
}

Bytes build_id_among(Elf_Data* notes) {
  const ByteView bytes = bytes_of(notes);
  if (bytes.empty()) return {};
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

// objcopy --only-keep-debug keeps the addresses of segments but not their offsets. Linkers put each segment at the
// first free offset that agrees with its address within a page. The doubt is the size of that page, which can be above
// the segment's alignment. It does not matter if no page is spare, or if just one is and the segment goes on where the
// last one ended in its own, as with lld.
std::vector<ElfSegment> segments_of_debug_file(const std::vector<GElf_Phdr>& loads) {
  std::vector<ElfSegment> segments;
  if (loads.front().p_offset != 0) return segments;
  constexpr std::uint64_t largest_page = 0x10000;
  constexpr std::uint64_t most_padding = 0x1000;
  auto end = loads.front().p_vaddr;
  std::uint64_t end_offset = 0;
  for (const auto& load : loads) {
    if ((load.p_flags & PF_W) != 0 || load.p_vaddr < end || load.p_align == 0) break;
    const auto gap = load.p_vaddr - end;
    const bool shares_page = gap - load.p_align < most_padding && load.p_vaddr % load.p_align != 0;
    if (gap >= load.p_align && !shares_page && load.p_align < largest_page) break;
    segments.push_back({end_offset + gap % load.p_align, load.p_memsz, load.p_vaddr});
    end = load.p_vaddr + load.p_memsz;
    end_offset = segments.back().offset + load.p_memsz;
  }
  return segments;
}

ByteView at_most(ByteView bytes, std::uint64_t size) {
  return bytes.first(static_cast<std::size_t>(std::min<std::uint64_t>(size, bytes.size())));
}

std::optional<ElfSection> section_of_type(const ElfFile& elf, std::uint32_t type) {
  for (const auto& section : elf.sections()) {
    if (section.type == type) return section;
  }
  return std::nullopt;
}

std::vector<ElfSymbol> symbols_in(const ElfFile& elf, const ElfSection& section) {
  std::vector<ElfSymbol> symbols;
  Elf_Scn* handle = elf_getscn(elf.handle(), section.index);
  Elf_Data* table = elf_getdata(handle, nullptr);
  GElf_Shdr header{};
  if (table == nullptr || gelf_getshdr(handle, &header) == nullptr) {
    elf.note_damage("its table of symbols cannot be read");
    return symbols;
  }
  symbols.reserve(table->d_size / gelf_fsize(elf.handle(), ELF_T_SYM, 1, EV_CURRENT));
  GElf_Sym symbol{};
  for (int i = 0; gelf_getsym(table, i, &symbol) != nullptr; ++i) {
    const char* name = elf_strptr(elf.handle(), header.sh_link, symbol.st_name);
    if (name == nullptr) elf.note_damage("the names of its symbols cannot be read");
    const bool moves = symbol.st_shndx != SHN_UNDEF && symbol.st_shndx != SHN_ABS;
    symbols.push_back({name != nullptr ? name : "", symbol.st_value + (moves ? elf.bias() : 0), symbol.st_size,
                       symbol.st_info, symbol.st_shndx});
  }
  return symbols;
}

bool is_compressed(Elf* elf, std::size_t index) {
  GElf_Shdr header{};
  return gelf_getshdr(elf_getscn(elf, index), &header) != nullptr && (header.sh_flags & SHF_COMPRESSED) != 0;
}

// A caller that wants only its place saves the copy of the name.
std::optional<ElfFunction> as_function(const ElfSymbol& symbol, std::uint16_t machine, bool with_name = true) {
  const auto type = GELF_ST_TYPE(symbol.info);
  const bool is_typed = type == STT_FUNC || type == STT_GNU_IFUNC;
  // Hand-written assembly often has no type.
  if ((!is_typed && type != STT_NOTYPE) || symbol.section == SHN_UNDEF) return std::nullopt;
  auto name = symbol.name.substr(0, longest_symbol_name);
  name = name.substr(0, name.find('@'));  // A symbol version.
  // $a, $t, $d and $x mark the kind of bytes that follow, and .L is the assembler's own.
  if (name.empty() || (!is_typed && (name.starts_with('$') || name.starts_with(".L")))) return std::nullopt;
  if (!with_name) name = {};
  const std::uint64_t thumb_bit = machine == EM_ARM && is_typed ? symbol.value & 1 : 0;
  return ElfFunction{
      symbol.value - thumb_bit, symbol.size,           std::string{name}, GELF_ST_BIND(symbol.info) == STB_LOCAL,
      thumb_bit != 0,           type == STT_GNU_IFUNC, is_typed,          GELF_ST_BIND(symbol.info) == STB_WEAK};
}

}  // namespace

std::optional<ElfFile> ElfFile::open(File file) { return open(std::move(file), {}); }

std::optional<ElfFile> ElfFile::open(Bytes image) { return open({}, std::move(image)); }

std::optional<ElfFile> ElfFile::open(File file, Bytes image) {
  static const bool library_ready = elf_version(EV_CURRENT) != EV_NONE;
  if (!library_ready) return std::nullopt;
  // Read, not mapped: a file that a build truncates meanwhile must not raise SIGBUS.
  Handle elf{file ? elf_begin(file.descriptor(), ELF_C_READ, nullptr)
                  : elf_memory(reinterpret_cast<char*>(image.data()), image.size()),
             elf_end};
  GElf_Ehdr header{};
  if (!elf || gelf_getehdr(elf.get(), &header) == nullptr) return std::nullopt;
  const TargetAbi abi{header.e_ident[EI_CLASS] == ELFCLASS64 ? WordSize::bits64 : WordSize::bits32,
                      header.e_ident[EI_DATA] == ELFDATA2MSB ? std::endian::big : std::endian::little};
  return ElfFile{std::move(file), std::move(image), std::move(elf), header.e_machine, abi, header.e_entry};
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
  if (std::ranges::any_of(loads, lacks_its_code)) return segments_of_debug_file(loads);
  std::vector<ElfSegment> segments;
  segments.reserve(loads.size());
  for (const auto& load : loads) segments.push_back({load.p_offset, load.p_filesz, load.p_vaddr});
  return segments;
}

bool ElfFile::has_code() const {
  bool lacks_some = false;
  for (const auto& each : sections()) {
    if (each.is_code && each.type != SHT_NOBITS) return true;
    lacks_some = lacks_some || each.is_code;
  }
  return !lacks_some && std::ranges::none_of(program_headers(elf_.get(), PT_LOAD), lacks_its_code);
}

bool ElfFile::is_cut_short() const {
  const auto ends_outside = [&](const GElf_Phdr& load) {
    return load.p_filesz != 0 && stored_bytes(load.p_offset + load.p_filesz - 1, 1).empty();
  };
  const auto loads = program_headers(elf_.get(), PT_LOAD);
  if (has_code() && std::ranges::any_of(loads, ends_outside)) return true;
  if (!lacks_its_sections()) return false;
  // eu-strip's debug files keep the program's headers, so without their sections they seem to hold code.
  return loads.empty() || !has_code() || (segment(PT_DYNAMIC) && DynamicTable{*this}.value(DT_STRTAB) == 0);
}

bool ElfFile::lacks_its_sections() const {
  GElf_Ehdr header{};
  return gelf_getehdr(elf_.get(), &header) != nullptr && header.e_shoff != 0 &&
         std::ranges::all_of(sections(), &std::string_view::empty, &ElfSection::name);
}

void ElfFile::note_damage(const std::string& what) const {
  if (damage_.empty()) damage_ = what;
}

// prelink can make room before the code, so the first segment's address would not tell. It moves only dynamic files.
void ElfFile::align_with(const ElfFile& program) {
  const auto code_start = [](const ElfFile& file) -> std::optional<std::uint64_t> {
    const auto all = file.sections();
    const auto text = std::ranges::find(all, ".text", &ElfSection::name);
    return text != all.end() ? std::optional{text->address} : std::nullopt;
  };
  bias_ = 0;
  const auto own = program_headers(elf_.get(), PT_DYNAMIC);
  const auto moved = program_headers(program.handle(), PT_DYNAMIC);
  if (const auto from = code_start(*this), to = code_start(program); from && to) {
    bias_ = *to - *from;
  } else if (!own.empty() && !moved.empty()) {
    bias_ = moved.front().p_vaddr - own.front().p_vaddr;
  }
}

std::vector<ElfSection> ElfFile::sections() const {
  std::vector<ElfSection> all;
  std::size_t names = 0;
  if (elf_getshdrstrndx(elf_.get(), &names) != 0) return all;
  for (Elf_Scn* each = nullptr; (each = elf_nextscn(elf_.get(), each)) != nullptr;) {
    GElf_Shdr header{};
    if (gelf_getshdr(each, &header) == nullptr) continue;
    const char* name = elf_strptr(elf_.get(), names, header.sh_name);
    const std::uint64_t address = header.sh_addr + ((header.sh_flags & SHF_ALLOC) != 0 ? bias_ : 0);
    all.push_back({name != nullptr ? name : "", header.sh_type, address, header.sh_size,
                   (header.sh_flags & SHF_EXECINSTR) != 0, elf_ndxscn(each)});
  }
  return all;
}

std::optional<ElfSection> ElfFile::section(std::string_view name) const {
  for (const auto& each : sections()) {
    if (each.name == name && each.type != SHT_NOBITS && each.size != 0) return each;
  }
  return std::nullopt;
}

ByteView ElfFile::section_bytes(std::string_view name) const {
  const auto found = section(name);
  return found ? bytes_of(elf_rawdata(elf_getscn(elf_.get(), found->index), nullptr)) : ByteView{};
}

ByteView ElfFile::stored_bytes(std::uint64_t offset, std::uint64_t size) const {
  if (size == 0 || size > SIZE_MAX || offset > INT64_MAX) return {};
  return bytes_of(
      elf_getdata_rawchunk(elf_.get(), static_cast<std::int64_t>(offset), static_cast<std::size_t>(size), ELF_T_BYTE));
}

ByteView ElfFile::bytes_from(std::uint64_t address) const {
  if (!loaded_) {
    loaded_.emplace();
    constexpr std::size_t most_segments = 64;  // Each may claim the whole file.
    for (const auto& load : program_headers(elf_.get(), PT_LOAD)) {
      if (loaded_->size() == most_segments) break;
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

// Linkers keep code together, so a table that lies before all known code, or after it, bounds the rest too.
ElfRange ElfFile::without_tables(ElfRange segment) const {
  const auto inside = [&](std::uint64_t address) { return address - segment.address < segment.bytes.size(); };
  const DynamicTable dynamic{*this};
  std::vector<std::uint64_t> known_code{entry_, dynamic.value(DT_INIT), dynamic.value(DT_FINI)};
  for (const auto& function : functions()) known_code.push_back(function.address);
  std::erase_if(known_code, [&](std::uint64_t address) { return address == 0 || !inside(address); });
  if (known_code.empty()) return segment;
  const auto known = std::ranges::minmax(known_code);

  std::uint64_t start = 0;
  std::uint64_t end = segment.bytes.size();
  const auto leave_out = [&](std::uint64_t address, std::uint64_t size) {
    if (size == 0 || !inside(address)) return;
    if (address < known.min && size <= known.min - address) start = std::max(start, address + size - segment.address);
    if (address > known.max) end = std::min(end, address - segment.address);
  };
  if (GElf_Ehdr header{}; as_text(segment.bytes).starts_with(ELFMAG) && gelf_getehdr(elf_.get(), &header) != nullptr) {
    leave_out(segment.address, header.e_phoff + std::uint64_t{header.e_phnum} * header.e_phentsize);
  }
  GElf_Phdr header{};
  for (int i = 0; gelf_getphdr(elf_.get(), i, &header) != nullptr; ++i) {
    if (header.p_type != PT_LOAD) leave_out(header.p_vaddr, header.p_filesz);
  }
  leave_out(dynamic.value(DT_STRTAB), dynamic.value(DT_STRSZ));
  leave_out(dynamic.value(DT_REL), dynamic.value(DT_RELSZ));
  leave_out(dynamic.value(DT_RELA), dynamic.value(DT_RELASZ));
  leave_out(dynamic.value(DT_JMPREL), dynamic.value(DT_PLTRELSZ));
  return {segment.address + start, at_most(segment.bytes, end).subspan(static_cast<std::size_t>(start))};
}

std::vector<ElfRange> ElfFile::code() const {
  std::vector<ElfRange> ranges;
  for (Elf_Scn* section = nullptr; (section = next_section(elf_.get(), section, SHT_PROGBITS)) != nullptr;) {
    GElf_Shdr header{};
    if (gelf_getshdr(section, &header) == nullptr || (header.sh_flags & SHF_EXECINSTR) == 0) continue;
    ranges.push_back({header.sh_addr, at_most(bytes_from(header.sh_addr), header.sh_size)});
  }
  if (!ranges.empty() || !has_code()) return ranges;
  for (const auto& load : program_headers(elf_.get(), PT_LOAD)) {
    if ((load.p_flags & PF_X) != 0) ranges.push_back(without_tables({load.p_vaddr, bytes_from(load.p_vaddr)}));
  }
  return ranges;
}

Dwarf* ElfFile::dwarf(DwarfParts parts) const {
  const auto wanted = std::span{dwarf_}.subspan(static_cast<std::size_t>(parts));
  for (const auto& opened : wanted) {
    if (opened) return opened->get();
  }
  hide_shared_dwarf_link(elf_.get());
  const HiddenSections hidden{elf_.get(), parts};
  for (Bytes& section : unpack_sections(elf_.get())) unpacked_sections_.push_back(std::move(section));
  Dwarf* dwarf = wanted.front().emplace(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr), dwarf_end).get();
  for (const ElfSection& each : sections()) {
    if (each.type != SHT_NOBITS && is_compressed(elf_.get(), each.index)) {
      note_damage("its " + std::string{each.name} + " cannot be unpacked");
    }
  }
  if (dwarf == nullptr && (has_dwarf() || section(".debug_frame"))) note_damage("its DWARF cannot be opened");
  if (dwarf != nullptr && shared_dwarf_) dwarf_setalt(dwarf, shared_dwarf_->dwarf(parts));
  return dwarf;
}

std::vector<ElfSymbol> symtab_symbols(const ElfFile& elf) {
  const auto table = section_of_type(elf, SHT_SYMTAB);
  return table ? symbols_in(elf, *table) : std::vector<ElfSymbol>{};
}

bool ElfFile::has_symtab() const { return section_of_type(*this, SHT_SYMTAB).has_value(); }

std::vector<ElfFunction> ElfFile::functions() const {
  auto table = section_of_type(*this, SHT_SYMTAB);
  if (!table) table = section_of_type(*this, SHT_DYNSYM);
  const auto symbols = table ? symbols_in(*this, *table) : DynamicTable{*this}.symbols();
  std::vector<ElfFunction> functions;
  functions.reserve(symbols.size());
  for (const auto& symbol : symbols) {
    if (symbol.size == 0) continue;
    if (auto function = as_function(symbol, machine_)) functions.push_back(std::move(*function));
  }
  return functions;
}

std::vector<ElfFunction> ElfFile::labels() const {
  std::map<std::size_t, ElfSection> code_sections;
  std::vector<std::uint64_t> bounds;
  for (const auto& each : sections()) {
    if (!each.is_code) continue;
    code_sections.emplace(each.index, each);
    bounds.push_back(each.address + each.size);
  }
  std::vector<ElfFunction> labels;
  for (const auto& symbol : symtab_symbols(*this)) {
    const auto home = code_sections.find(symbol.section);
    auto function = home != code_sections.end() ? as_function(symbol, machine_, symbol.size == 0) : std::nullopt;
    if (!function || function->address - home->second.address >= home->second.size) continue;
    bounds.push_back(function->address);
    if (symbol.size == 0) labels.push_back(std::move(*function));
  }
  // Labels are few, so it is they that are sorted. Each bound counts for the nearest address of one below it.
  std::map<std::uint64_t, std::uint64_t> sizes;
  for (const auto& label : labels) sizes[label.address] = 0;
  for (const auto bound : bounds) {
    const auto above = sizes.lower_bound(bound);
    if (above == sizes.begin()) continue;
    auto& [address, size] = *std::prev(above);
    if (size == 0 || bound - address < size) size = bound - address;
  }
  for (auto& label : labels) label.size = sizes[label.address];
  return labels;
}

std::optional<std::uint64_t> ElfFile::symbol_value(std::string_view name) const {
  for (const auto& symbol : symtab_symbols(*this)) {
    if (symbol.name == name && symbol.section != SHN_UNDEF) return symbol.value;
  }
  return std::nullopt;
}

}  // namespace sonde
