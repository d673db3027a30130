#include "host/code/symbols/elf_image.hpp"

#include <elf.h>

namespace sonde {

Bytes elf_image(TargetAbi abi, const SectionsByName& sections) {
  const bool is_wide = abi.word_size == WordSize::bits64;
  const std::size_t word = abi.word_bytes();
  const std::size_t header_size = is_wide ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
  const std::size_t entry_size = is_wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
  const std::size_t count = sections.size() + 2;  // The null section and the names come first.
  std::string names(1, '\0');
  for (const auto& section : sections) names.append(section.first).push_back('\0');

  Bytes image{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3};
  const auto put = [&](std::size_t width, std::initializer_list<std::uint64_t> values) {
    for (const auto value : values) append_unsigned(image, value, width, abi.byte_order);
  };
  image.push_back(is_wide ? ELFCLASS64 : ELFCLASS32);
  image.push_back(abi.byte_order == std::endian::big ? ELFDATA2MSB : ELFDATA2LSB);
  image.push_back(EV_CURRENT);
  image.resize(EI_NIDENT);
  put(2, {ET_REL, EM_NONE});
  put(4, {EV_CURRENT});
  put(word, {0, 0, header_size});
  put(4, {0});
  put(2, {header_size, 0, 0, entry_size, count, 1});

  std::uint64_t offset = header_size + count * entry_size;
  const auto put_entry = [&](std::uint64_t name_at, std::uint32_t type, std::uint64_t size) {
    put(4, {name_at, type});
    put(word, {0, 0, offset, size});
    put(4, {0, 0});
    put(word, {1, 0});
    offset += size;
  };
  image.resize(header_size + entry_size);
  put_entry(0, SHT_STRTAB, names.size());
  std::uint64_t name_at = 1;
  for (const auto& [name, bytes] : sections) {
    put_entry(name_at, SHT_PROGBITS, bytes.size());
    name_at += name.size() + 1;
  }
  append(image, as_bytes(names));
  for (const auto& section : sections) append(image, section.second);
  return image;
}

}  // namespace sonde
