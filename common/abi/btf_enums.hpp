#pragma once

#include <functional>

#include "common/abi/enum_names.hpp"
#include "common/abi/target.hpp"

namespace sonde {

// Looks for some enumerators in a kernel's BTF (Documentation/bpf/btf.rst), of either byte order. The file has several
// megabytes, so it is read a piece at a time: first the strings, then the types. What is damaged ends its file.
class BtfEnums {
 public:
  static constexpr std::size_t piece_size = 16 * 1024;
  // Up to `size` bytes, which is at most piece_size. Fewer only at the end.
  using ReadAt = std::function<Bytes(std::uint64_t offset, std::size_t size)>;

  explicit BtfEnums(EnumNames wanted) : wanted_{std::move(wanted)} {}

  // First vmlinux's file, and then any of the modules', whose strings follow its own.
  void open(ReadAt read);
  // False once the file is done.
  bool read_piece();

  // Without a name that two enums give different values, or whose sign is in doubt.
  EnumValues values() const;
  bool has_seen_all() const { return seen_.size() == wanted_.size(); }

 private:
  struct Section {
    std::uint64_t next = 0;
    std::uint64_t end = 0;
  };
  struct Seen {
    std::int64_t value = 0;
    bool may_be_negative = false;
    bool is_ambiguous = false;
  };
  Bytes next_piece(Section& section);
  void read_strings();
  void read_types();
  void take_enumerator(ByteView entry);

  const EnumNames wanted_;
  std::map<std::uint64_t, const std::string*> by_offset_;
  std::map<std::string_view, Seen> seen_;
  std::optional<std::uint64_t> base_strings_size_;
  bool tells_signs_ = false;

  ReadAt read_;
  std::endian order_ = std::endian::little;
  Section strings_;
  Section types_;
  std::uint64_t string_offset_ = 0;  // Of the one being read, as types refer to it.
  std::uint64_t string_size_ = 0;
  std::string string_;
  std::uint32_t enumerators_left_ = 0;  // In the type being read.
  bool is_wide_ = false;
  bool is_signed_ = false;
};

}  // namespace sonde
