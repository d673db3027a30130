#include "host/code/symbols/debug_sections.hpp"

#include <libdeflate.h>
#include <lzma.h>

#include <algorithm>

#include <gelf.h>
#include <zlib.h>
#include <zstd.h>

#include "host/code/symbols/elf_image.hpp"

namespace sonde {
namespace {

std::optional<Bytes> unpack_xz(ByteView packed) {
  constexpr std::size_t most_bytes = std::size_t{256} << 20;
  constexpr std::size_t step = std::size_t{1} << 16;
  lzma_stream stream{};
  const std::unique_ptr<lzma_stream, void (*)(lzma_stream*)> cleanup{&stream, lzma_end};
  auto status = lzma_stream_decoder(&stream, most_bytes, 0);
  stream.next_in = packed.data();
  stream.avail_in = packed.size();
  Bytes plain;
  while (status == LZMA_OK && plain.size() < most_bytes) {
    plain.resize(plain.size() + step);
    stream.next_out = &plain[plain.size() - step];
    stream.avail_out = step;
    status = lzma_code(&stream, LZMA_FINISH);
    plain.resize(plain.size() - stream.avail_out);
  }
  return status == LZMA_STREAM_END ? std::optional{std::move(plain)} : std::nullopt;
}

bool unpack_zlib(ByteView packed, Bytes& plain) {
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> state{
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor};
  return state && libdeflate_zlib_decompress(state.get(), packed.data(), packed.size(), plain.data(), plain.size(),
                                             nullptr) == LIBDEFLATE_SUCCESS;
}

bool unpack_zstd(ByteView packed, Bytes& plain) {
  return ZSTD_decompress(plain.data(), plain.size(), packed.data(), packed.size()) == plain.size();
}

// The least that needs a section, by what follows "debug_" in its name.
DwarfParts parts_with(std::string_view name) {
  if (name == "frame") return DwarfParts::call_frames;
  if (name == "line") return DwarfParts::lines;
  const bool is_for_others = name.starts_with("loc") || name.starts_with("mac") || name.starts_with("pub");
  return is_for_others ? DwarfParts::all : DwarfParts::functions;
}

// Empty if it is damaged.
std::string_view section_name(Elf* elf, Elf_Scn* section) {
  std::size_t names = 0;
  GElf_Shdr header{};
  if (elf_getshdrstrndx(elf, &names) != 0 || gelf_getshdr(section, &header) == nullptr) return {};
  const char* name = elf_strptr(elf, names, header.sh_name);
  return name != nullptr ? name : "";
}

void set_section_type(Elf_Scn* section, std::uint32_t type) {
  GElf_Shdr header{};
  if (gelf_getshdr(section, &header) == nullptr) return;
  header.sh_type = type;
  gelf_update_shdr(section, &header);
}

}  // namespace

std::optional<DebugLink> debug_link(const ElfFile& elf) {
  const auto bytes = elf.section_bytes(".gnu_debuglink");
  const auto name = text_before_nul(bytes);
  const auto crc = TargetReader{bytes, elf.abi()}.unsigned_at(name.size() / 4 * 4 + 4, 4);
  if (name.empty() || !crc) return std::nullopt;
  return DebugLink{std::string{name}, static_cast<std::uint32_t>(*crc)};
}

std::optional<std::uint32_t> debug_link_crc(const File& file) {
  Bytes buffer(std::size_t{1} << 16);
  uLong crc = 0;
  for (std::uint64_t at = 0;;) {
    const auto size = file.read_at(at, buffer);
    if (!size) return std::nullopt;
    if (*size == 0) return static_cast<std::uint32_t>(crc);
    crc = crc32_z(crc, buffer.data(), *size);
    at += *size;
  }
}

std::optional<SharedDwarfLink> shared_dwarf_link(const ElfFile& elf) {
  const auto bytes = elf.section_bytes(".gnu_debugaltlink");
  const auto path = text_before_nul(bytes);
  if (path.size() + 1 >= bytes.size()) return std::nullopt;
  const auto build_id = bytes.subspan(path.size() + 1);
  return SharedDwarfLink{std::string{path}, {build_id.begin(), build_id.end()}};
}

// libdw passes over sections of type NOBITS, and knows each by several names (.zdebug, .dwo, .gnu.debuglto_).
void hide_shared_dwarf_link(Elf* elf) {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    if (section_name(elf, section).find("gnu_debugaltlink") == std::string_view::npos) continue;
    set_section_type(section, SHT_NOBITS);
  }
}

HiddenSections::HiddenSections(Elf* elf, DwarfParts parts) : elf_{elf} {
  constexpr std::string_view mark = "debug_";
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header{};
    const std::string_view name = gelf_getshdr(section, &header) != nullptr ? section_name(elf, section) : "";
    const auto at = name.find(mark);
    if (at == std::string_view::npos || parts_with(name.substr(at + mark.size())) <= parts) continue;
    types_.emplace_back(elf_ndxscn(section), header.sh_type);
    set_section_type(section, SHT_NOBITS);
  }
}

HiddenSections::~HiddenSections() {
  for (const auto& [index, type] : types_) set_section_type(elf_getscn(elf_, index), type);
}

std::optional<ElfFile> wrap_shared_strings(const ElfFile& shared) {
  if (shared.has_dwarf()) return std::nullopt;
  const auto unpacked = unpack_sections(shared.handle());
  const ByteView strings = unpacked_bytes(shared.handle(), ".debug_str");
  if (strings.empty() || strings.size() > INT32_MAX) return std::nullopt;
  return ElfFile::open(elf_image(shared.abi(), {{".debug_str", strings}, {".debug_line", as_bytes("-")}}));
}

std::optional<ElfFile> mini_debug_info(const ElfFile& elf) {
  const auto packed = elf.section_bytes(".gnu_debugdata");
  auto image = packed.empty() ? std::nullopt : unpack_xz(packed);
  auto mini = image ? ElfFile::open(std::move(*image)) : std::nullopt;
  if (elf.section(".gnu_debugdata") && !(mini && mini->has_symtab())) {
    elf.note_damage("its .gnu_debugdata does not unpack to a table of symbols within 256 MB");
  }
  return mini;
}

std::vector<Bytes> unpack_sections(Elf* elf) {
  constexpr std::uint32_t compressed_with_zstd = 2;
  constexpr std::uint64_t highest_ratio = 1032;  // zlib's, which libelf holds its sections to.
  constexpr std::uint64_t most_bytes = INT32_MAX;
  std::vector<Bytes> unpacked;
  std::uint64_t total = 0;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header{};
    GElf_Chdr packing{};
    if (gelf_getshdr(section, &header) == nullptr || gelf_getchdr(section, &packing) == nullptr) continue;
    if (packing.ch_type != compressed_with_zstd && packing.ch_type != ELFCOMPRESS_ZLIB) continue;
    Elf_Data* data = elf_getdata(section, nullptr);
    if (packing.ch_size / highest_ratio > data->d_size || packing.ch_size > most_bytes - total) continue;
    total += packing.ch_size;
    const auto packed = ByteView{static_cast<const std::uint8_t*>(data->d_buf), data->d_size}.subspan(
        gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT));
    Bytes plain(static_cast<std::size_t>(packing.ch_size));
    if (!(packing.ch_type == compressed_with_zstd ? unpack_zstd : unpack_zlib)(packed, plain)) continue;
    header.sh_flags &= ~std::uint64_t{SHF_COMPRESSED};
    if (gelf_update_shdr(section, &header) == 0) continue;
    replace_section_bytes(elf, elf_ndxscn(section), unpacked.emplace_back(std::move(plain)));
  }
  return unpacked;
}

ByteView unpacked_bytes(Elf* elf, std::size_t index) {
  Elf_Scn* section = elf_getscn(elf, index);
  GElf_Shdr header{};
  if (gelf_getshdr(section, &header) == nullptr || (header.sh_flags & SHF_COMPRESSED) != 0) return {};
  if (section_name(elf, section).starts_with(".zdebug_")) elf_compress_gnu(section, 0, 0);  // Fails the second time.
  const Elf_Data* data = elf_getdata(section, nullptr);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const std::uint8_t*>(data->d_buf), data->d_size};
}

ByteView unpacked_bytes(Elf* elf, std::string_view plain_name) {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    if (plain_section_name(section_name(elf, section)) == plain_name) return unpacked_bytes(elf, elf_ndxscn(section));
  }
  return {};
}

std::string plain_section_name(std::string_view name) {
  return name.starts_with(".zdebug_") ? std::string{name}.erase(1, 1) : std::string{name};
}

void replace_section_bytes(Elf* elf, std::size_t index, ByteView bytes) {
  Elf_Scn* section = elf_getscn(elf, index);
  // Which of the two libdw reads depends on its version. It writes to neither.
  for (Elf_Data* data : {elf_getdata(section, nullptr), elf_rawdata(section, nullptr)}) {
    if (data == nullptr) continue;
    data->d_buf = const_cast<std::uint8_t*>(bytes.data());
    data->d_size = bytes.size();
    data->d_type = ELF_T_BYTE;
  }
}

}  // namespace sonde
