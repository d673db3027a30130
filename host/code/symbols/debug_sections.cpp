#include "host/code/symbols/debug_sections.hpp"

#include <libdeflate.h>
#include <lzma.h>

#include <algorithm>

#include <gelf.h>
#include <zlib.h>
#include <zstd.h>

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
  std::size_t names = 0;
  if (elf_getshdrstrndx(elf, &names) != 0) return;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header{};
    const char* name = gelf_getshdr(section, &header) != nullptr ? elf_strptr(elf, names, header.sh_name) : nullptr;
    if (name == nullptr || std::string_view{name}.find("gnu_debugaltlink") == std::string_view::npos) continue;
    set_section_type(section, SHT_NOBITS);
  }
}

HiddenSections::HiddenSections(Elf* elf, DwarfParts parts) : elf_{elf} {
  constexpr std::string_view mark = "debug_";
  std::size_t names = 0;
  if (elf_getshdrstrndx(elf, &names) != 0) return;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header{};
    const char* stored = gelf_getshdr(section, &header) != nullptr ? elf_strptr(elf, names, header.sh_name) : nullptr;
    const std::string_view name = stored != nullptr ? stored : "";
    const auto at = name.find(mark);
    if (at == std::string_view::npos || parts_with(name.substr(at + mark.size())) <= parts) continue;
    types_.emplace_back(elf_ndxscn(section), header.sh_type);
    set_section_type(section, SHT_NOBITS);
  }
}

HiddenSections::~HiddenSections() {
  for (const auto& [index, type] : types_) set_section_type(elf_getscn(elf_, index), type);
}

std::optional<ElfFile> mini_debug_info(const ElfFile& elf) {
  const auto packed = elf.section_bytes(".gnu_debugdata");
  auto image = packed.empty() ? std::nullopt : unpack_xz(packed);
  return image ? ElfFile::open(std::move(*image)) : std::nullopt;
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
    data->d_buf = plain.data();
    data->d_size = plain.size();
    data->d_type = ELF_T_BYTE;
    unpacked.push_back(std::move(plain));
  }
  return unpacked;
}

}  // namespace sonde
