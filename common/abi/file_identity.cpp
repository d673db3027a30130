#include "common/abi/file_identity.hpp"

#include <elf.h>
#include <sys/stat.h>

#include <algorithm>

#include <xxhash.h>

namespace sonde {

Bytes FileContent::encode() const {
  Bytes out{static_cast<std::uint8_t>((has_sections ? 1 : 0) | (has_symtab ? 2 : 0))};
  for (const auto number : {size, code_hash, rest_hash}) append_unsigned(out, number, 8, std::endian::little);
  return out;
}

Bytes FileIdentity::encode() const {
  Bytes out;
  append(out, as_bytes(mark));
  append_unsigned(out, stamp, 8, std::endian::little);
  if (content) append(out, content->encode());
  return out;
}

std::optional<FileIdentity> FileIdentity::decode(ByteView id) {
  if ((id.size() != stamp_only_size && id.size() != full_size) || !gnu_build_id(id).empty()) return std::nullopt;
  Cursor in{id.subspan(mark.size()), std::endian::little};
  FileIdentity identity{in.u64()};
  if (in.rest().empty()) return identity;
  const auto flags = in.u8();
  identity.content = FileContent{in.u64(), (flags & 1) != 0, (flags & 2) != 0, in.u64(), in.u64()};
  return identity;
}

// Sections leave out the dynamic tables, which patchelf rewrites when an image is put together.
ContentHasher::ContentHasher(ReadRange read, std::uint64_t size, bool use_sections) : read_{std::move(read)} {
  const auto layout = ElfLayout::open(read_);
  if (!layout) return;
  content_ = FileContent{size};
  for (const auto& section : use_sections ? layout->sections() : std::vector<ElfLayout::Part>{}) {
    if (section.type == SHT_SYMTAB) content_->has_symtab = true;
    if (section.type == SHT_PROGBITS && (section.flags & SHF_ALLOC) != 0) code_.push_back(section);
  }
  content_->has_sections = !code_.empty();
  for (auto segment : code_.empty() ? layout->segments() : std::vector<ElfLayout::Part>{}) {
    if (segment.type != PT_LOAD || (segment.flags & PF_W) != 0) continue;
    const auto headers = segment.offset == 0 ? std::min(segment.size, layout->headers_end()) : 0;
    segment.offset += headers;
    segment.size -= headers;
    code_.push_back(segment);
  }
  std::erase_if(code_, [size](const auto& part) { return part.offset > size || part.size > size - part.offset; });
  std::ranges::stable_sort(code_, {}, &ElfLayout::Part::offset);
}

bool ContentHasher::step() {
  constexpr std::uint64_t piece_size = 64 * 1024;
  if (!content_ || offset_ == content_->size) return false;
  while (next_ < code_.size() && (code_[next_].size == 0 || code_[next_].offset + code_[next_].size <= offset_))
    ++next_;
  const ElfLayout::Part* part = next_ < code_.size() ? &code_[next_] : nullptr;
  const bool is_code = part != nullptr && part->offset <= offset_;
  const auto end = part == nullptr ? content_->size : part->offset + (is_code ? part->size : 0);
  const auto size = static_cast<std::size_t>(std::min(end - offset_, piece_size));
  const Bytes piece = read_(offset_, size);
  if (piece.size() != size) {
    content_.reset();
    return false;
  }
  auto& hash = is_code ? content_->code_hash : content_->rest_hash;
  hash = XXH64(piece.data(), size, hash + (is_code ? part->address : offset_));
  offset_ += size;
  return true;
}

std::optional<FileContent> content_of(const File& file, bool use_sections) {
  struct stat status {};
  if (::fstat(file.descriptor(), &status) != 0) return std::nullopt;
  ContentHasher hasher{ranges_of(file), static_cast<std::uint64_t>(status.st_size), use_sections};
  while (hasher.step()) {
  }
  return hasher.content();
}

}  // namespace sonde
