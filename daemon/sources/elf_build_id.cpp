#include "daemon/sources/elf_build_id.hpp"

#include <elf.h>

#include <algorithm>

#include "common/base/ids.hpp"
#include "common/wire/cached_parts.hpp"
#include "daemon/sources/clock.hpp"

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
  constexpr std::uint64_t most_note_bytes = 4096;
  const auto layout = ElfLayout::open(read);
  if (!layout) return {};
  const auto id_among = [&](const std::vector<ElfLayout::Part>& parts, std::uint64_t note_type) {
    Bytes id;
    for (auto part = parts.begin(); part != parts.end() && id.empty(); ++part) {
      if (part->type != note_type) continue;
      const Bytes notes = read(part->offset, static_cast<std::size_t>(std::min(part->size, most_note_bytes)));
      id = build_id_in_notes(notes, layout->byte_order(), part->alignment == 8 ? 8 : 4);
    }
    return id;
  };
  // Go's linker lets PT_NOTE cover only Go's own note.
  auto id = id_among(layout->segments(), PT_NOTE);
  return id.empty() ? id_among(layout->sections(), SHT_NOTE) : id;
}

Bytes elf_build_id(const File& file) { return elf_build_id(ranges_of(file)); }

// The images of two devices can agree in all that stat tells, so the boot is part of it.
std::uint64_t stamp_of(const struct stat& file) {
  static const std::string boot = [] {
    auto id = boot_id();
    return id.empty() ? new_uuid() : id;
  }();
  Bytes key{boot.begin(), boot.end()};
  for (const auto number :
       {std::uint64_t{file.st_dev}, std::uint64_t{file.st_ino}, static_cast<std::uint64_t>(file.st_size),
        static_cast<std::uint64_t>(as_ns(file.st_ctim))}) {
    append_unsigned(key, number, 8, std::endian::little);
  }
  return wire::long_hash(as_text(key)) | 1;
}

}  // namespace sonde
