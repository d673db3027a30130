#include "daemon/sources/elf_build_id.hpp"

#include <elf.h>

#include <algorithm>

#include "common/abi/target.hpp"

namespace sonde {

Bytes build_id_in_notes(ByteView notes, std::endian order, std::size_t alignment) {
  constexpr std::size_t longest_id = 64;
  Cursor in{notes, order};
  const auto align = [&] {
    const auto padding = (alignment - (notes.size() - in.rest().size()) % alignment) % alignment;
    in.take(std::min(padding, in.rest().size()));
  };
  while (!in.rest().empty()) {
    const auto name_size = in.u32();
    const auto id_size = in.u32();
    const auto type = in.u32();
    const auto name = text_before_nul(in.take(name_size));
    align();
    const auto id = in.take(id_size);
    align();
    if (in.ok() && type == NT_GNU_BUILD_ID && name == "GNU" && id.size() <= longest_id) return {id.begin(), id.end()};
  }
  return {};
}

Bytes elf_build_id(const ReadRange& read) {
  constexpr std::size_t most_segments = 64;
  constexpr std::size_t most_note_bytes = 4096;
  const Bytes header = read(0, sizeof(Elf64_Ehdr));
  if (header.size() < sizeof(Elf32_Ehdr) || !as_text(header).starts_with(ELFMAG)) return {};
  const bool wide = header[EI_CLASS] == ELFCLASS64;
  const TargetAbi abi{wide ? WordSize::bits64 : WordSize::bits32,
                      header[EI_DATA] == ELFDATA2MSB ? std::endian::big : std::endian::little};
  const auto word = [&](ByteView bytes, std::size_t offset32, std::size_t offset64, std::size_t width) {
    return TargetReader{bytes, abi}.unsigned_at(wide ? offset64 : offset32, width).value_or(0);
  };
  const auto size = abi.word_bytes();
  const auto table = word(header, offsetof(Elf32_Ehdr, e_phoff), offsetof(Elf64_Ehdr, e_phoff), size);
  const auto count = word(header, offsetof(Elf32_Ehdr, e_phnum), offsetof(Elf64_Ehdr, e_phnum), 2);
  const std::size_t entry_size = wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
  const Bytes segments = read(table, std::min(static_cast<std::size_t>(count), most_segments) * entry_size);
  for (ByteView rest = segments; rest.size() >= entry_size; rest = rest.subspan(entry_size)) {
    if (word(rest, 0, 0, 4) != PT_NOTE) continue;
    const auto offset = word(rest, offsetof(Elf32_Phdr, p_offset), offsetof(Elf64_Phdr, p_offset), size);
    const auto length = word(rest, offsetof(Elf32_Phdr, p_filesz), offsetof(Elf64_Phdr, p_filesz), size);
    const auto alignment = word(rest, offsetof(Elf32_Phdr, p_align), offsetof(Elf64_Phdr, p_align), size);
    const Bytes notes = read(offset, static_cast<std::size_t>(std::min<std::uint64_t>(length, most_note_bytes)));
    if (auto id = build_id_in_notes(notes, abi.byte_order, alignment == 8 ? 8 : 4); !id.empty()) return id;
  }
  return {};
}

Bytes elf_build_id(const File& file) {
  return elf_build_id([&](std::uint64_t offset, std::size_t size) {
    Bytes bytes(size);
    bytes.resize(file.read_at(offset, bytes).value_or(0));
    return bytes;
  });
}

}  // namespace sonde
