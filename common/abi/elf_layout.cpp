#include "common/abi/elf_layout.hpp"

#include <elf.h>

#include <algorithm>

namespace sonde {
namespace {

// The size of a structure of <elf.h> in the file's class, and the value of one of its members.
#define SONDE_ELF_SIZE(abi, Type) ((abi).word_size == WordSize::bits64 ? sizeof(Elf64_##Type) : sizeof(Elf32_##Type))
#define SONDE_ELF_FIELD(bytes, abi, Type, member)                                       \
  elf_field(bytes, abi, {offsetof(Elf32_##Type, member), sizeof(Elf32_##Type::member)}, \
            {offsetof(Elf64_##Type, member), sizeof(Elf64_##Type::member)})

using ElfFieldPlace = std::pair<std::size_t, std::size_t>;

std::uint64_t elf_field(ByteView bytes, TargetAbi abi, ElfFieldPlace narrow, ElfFieldPlace wide) {
  const auto [offset, width] = abi.word_size == WordSize::bits64 ? wide : narrow;
  return TargetReader{bytes, abi}.unsigned_at(offset, width).value_or(0);
}

}  // namespace

ReadRange ranges_of(const File& file) {
  return [&file](std::uint64_t offset, std::size_t size) {
    Bytes bytes(size);
    bytes.resize(file.read_at(offset, bytes).value_or(0));
    return bytes;
  };
}

ReadRange ranges_of(ByteView bytes) {
  return [bytes](std::uint64_t offset, std::size_t size) {
    const auto rest = bytes.subspan(static_cast<std::size_t>(std::min<std::uint64_t>(offset, bytes.size())));
    const auto range = rest.first(std::min(size, rest.size()));
    return Bytes{range.begin(), range.end()};
  };
}

std::optional<ElfLayout> ElfLayout::open(ReadRange read) {
  Bytes header = read(0, sizeof(Elf64_Ehdr));
  if (header.size() < sizeof(Elf32_Ehdr) || !as_text(header).starts_with(ELFMAG)) return std::nullopt;
  const TargetAbi abi{header[EI_CLASS] == ELFCLASS64 ? WordSize::bits64 : WordSize::bits32,
                      header[EI_DATA] == ELFDATA2MSB ? std::endian::big : std::endian::little};
  return ElfLayout{std::move(read), std::move(header), abi};
}

std::uint64_t ElfLayout::headers_end() const {
  const std::uint64_t end = SONDE_ELF_SIZE(abi_, Ehdr);
  if (SONDE_ELF_FIELD(header_, abi_, Ehdr, e_phoff) != end) return end;
  return end + SONDE_ELF_FIELD(header_, abi_, Ehdr, e_phnum) * SONDE_ELF_SIZE(abi_, Phdr);
}

std::vector<ElfLayout::Part> ElfLayout::segments() const {
  const std::size_t size = SONDE_ELF_SIZE(abi_, Phdr);
  const auto count = std::min(static_cast<std::size_t>(SONDE_ELF_FIELD(header_, abi_, Ehdr, e_phnum)), most_segments);
  const Bytes table = read_(SONDE_ELF_FIELD(header_, abi_, Ehdr, e_phoff), count * size);
  std::vector<Part> parts;
  for (ByteView row = table; row.size() >= size; row = row.subspan(size)) {
    parts.push_back({SONDE_ELF_FIELD(row, abi_, Phdr, p_type), SONDE_ELF_FIELD(row, abi_, Phdr, p_flags),
                     SONDE_ELF_FIELD(row, abi_, Phdr, p_offset), SONDE_ELF_FIELD(row, abi_, Phdr, p_filesz),
                     SONDE_ELF_FIELD(row, abi_, Phdr, p_vaddr), SONDE_ELF_FIELD(row, abi_, Phdr, p_align)});
  }
  return parts;
}

std::vector<ElfLayout::Part> ElfLayout::sections() const {
  const std::size_t size = SONDE_ELF_SIZE(abi_, Shdr);
  const auto count = std::min(static_cast<std::size_t>(SONDE_ELF_FIELD(header_, abi_, Ehdr, e_shnum)), most_sections);
  const Bytes table = read_(SONDE_ELF_FIELD(header_, abi_, Ehdr, e_shoff), count * size);
  std::vector<Part> parts;
  for (ByteView row = table; row.size() >= size; row = row.subspan(size)) {
    parts.push_back({SONDE_ELF_FIELD(row, abi_, Shdr, sh_type), SONDE_ELF_FIELD(row, abi_, Shdr, sh_flags),
                     SONDE_ELF_FIELD(row, abi_, Shdr, sh_offset), SONDE_ELF_FIELD(row, abi_, Shdr, sh_size),
                     SONDE_ELF_FIELD(row, abi_, Shdr, sh_addr), SONDE_ELF_FIELD(row, abi_, Shdr, sh_addralign)});
  }
  return parts;
}

#undef SONDE_ELF_FIELD
#undef SONDE_ELF_SIZE

}  // namespace sonde
