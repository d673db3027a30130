#pragma once

#include "common/abi/elf_layout.hpp"

// How a program without a build ID is told from others. docs/format.md is the reference.
namespace sonde {

struct FileContent {
  std::uint64_t size = 0;  // 0 if the file was replaced before it could be read.
  bool has_sections = false;
  bool has_symtab = false;
  std::uint64_t code_hash = 0;  // Of the code and data, which stripping leaves alone.
  std::uint64_t rest_hash = 0;  // Of all other bytes.

  friend bool operator==(const FileContent&, const FileContent&) = default;
  Bytes encode() const;
};

// It stands where a build ID would, encoded so that none can be mistaken for it.
struct FileIdentity {
  static constexpr std::string_view mark{"\0sonde\0\1", 8};
  static constexpr std::size_t stamp_only_size = 16;
  static constexpr std::size_t full_size = 41;

  // Of one version of one inode, in one boot of one device. It costs no reading.
  std::uint64_t stamp = 0;
  std::optional<FileContent> content{};

  Bytes encode() const;
  // Nothing for a build ID.
  static std::optional<FileIdentity> decode(ByteView id);
};

// What may be shown as a file's build ID: `id` itself, unless it is a FileIdentity.
inline ByteView gnu_build_id(ByteView id) { return as_text(id).starts_with(FileIdentity::mark) ? ByteView{} : id; }

// Reads each byte of a file once, a piece at a time.
class ContentHasher {
 public:
  // Without `use_sections`, it hashes as it would a copy that has lost its section headers.
  ContentHasher(ReadRange read, std::uint64_t size, bool use_sections = true);

  // False when it is done.
  bool step();
  // Then nothing if the file is not ELF, or could not be read.
  const std::optional<FileContent>& content() const { return content_; }

 private:
  ReadRange read_;
  std::optional<FileContent> content_;
  std::vector<ElfLayout::Part> code_;  // By offset.
  std::size_t next_ = 0;
  std::uint64_t offset_ = 0;
};

std::optional<FileContent> content_of(const File& file, bool use_sections = true);

}  // namespace sonde
