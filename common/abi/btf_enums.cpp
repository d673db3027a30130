#include "common/abi/btf_enums.hpp"

#include <algorithm>
#include <array>

namespace sonde {
namespace {

constexpr std::uint16_t btf_magic = 0xeb9f;
constexpr std::size_t btf_header_size = 24;
constexpr std::size_t btf_type_size = 12;
constexpr std::uint32_t btf_enum = 6;
constexpr std::uint32_t btf_enum64 = 19;
constexpr std::size_t most_btf_offsets = 1 << 16;

// What follows a type's own fields.
struct BtfTail {
  std::uint32_t fixed = 0;
  std::uint32_t each_member = 0;
};
// By kind, from 1: int, pointer, array, struct, union, enum, forward, typedef, volatile, const, restrict, function,
// prototype, variable, section, float, declaration tag, type tag, 64-bit enum.
constexpr std::array<BtfTail, 19> btf_tails{{{4, 0},
                                             {},
                                             {12, 0},
                                             {0, 12},
                                             {0, 12},
                                             {0, 8},
                                             {},
                                             {},
                                             {},
                                             {},
                                             {},
                                             {},
                                             {0, 8},
                                             {4, 0},
                                             {0, 12},
                                             {},
                                             {4, 0},
                                             {},
                                             {0, 12}}};

}  // namespace

void BtfEnums::open(ReadAt read) {
  read_ = std::move(read);
  strings_ = types_ = {};
  string_.clear();
  string_size_ = enumerators_left_ = 0;
  string_offset_ = base_strings_size_.value_or(0);
  by_offset_.erase(by_offset_.lower_bound(string_offset_), by_offset_.end());

  const Bytes bytes = read_(0, btf_header_size);
  order_ = Cursor{bytes, std::endian::big}.u16() == btf_magic ? std::endian::big : std::endian::little;
  Cursor header{bytes, order_};
  const bool is_btf = header.u16() == btf_magic && header.u8() == 1;
  header.u8();
  const std::uint64_t header_size = header.u32();
  const auto section = [&] {
    const auto start = header_size + header.u32();
    return Section{start, start + header.u32()};
  };
  const auto types = section();
  const auto strings = section();
  if (!is_btf || !header.ok()) return;
  types_ = types;
  strings_ = strings;
  if (!base_strings_size_) base_strings_size_ = strings.end - strings.next;
}

bool BtfEnums::read_piece() {
  if (strings_.next < strings_.end) {
    read_strings();
  } else if (types_.next < types_.end && !by_offset_.empty()) {
    read_types();
  } else {
    return false;
  }
  return true;
}

Bytes BtfEnums::next_piece(Section& section) {
  const auto size = static_cast<std::size_t>(std::min<std::uint64_t>(section.end - section.next, piece_size));
  Bytes piece = read_(section.next, size);
  if (piece.size() < size) section.end = section.next + piece.size();
  return piece;
}

void BtfEnums::read_strings() {
  const Bytes piece = next_piece(strings_);
  strings_.next += piece.size();
  for (auto rest = as_text(piece); !rest.empty();) {
    const auto part = rest.substr(0, rest.find('\0'));
    string_size_ += part.size();
    if (string_size_ <= longest_enum_name) string_ += part;
    if (part.size() == rest.size()) return;
    rest.remove_prefix(part.size() + 1);
    const auto name = string_size_ <= longest_enum_name ? wanted_.find(string_) : wanted_.end();
    if (name != wanted_.end() && by_offset_.size() < most_btf_offsets) by_offset_[string_offset_] = &*name;
    string_offset_ += string_size_ + 1;
    string_size_ = 0;
    string_.clear();
  }
}

void BtfEnums::read_types() {
  const Bytes piece = next_piece(types_);
  std::size_t at = 0;
  for (;;) {
    const std::size_t size = enumerators_left_ != 0 && !is_wide_ ? 8 : btf_type_size;
    if (at + size > piece.size()) break;
    const auto entry = ByteView{piece}.subspan(at, size);
    at += size;
    if (enumerators_left_ != 0) {
      --enumerators_left_;
      take_enumerator(entry);
      continue;
    }
    const auto info = Cursor{entry.subspan(4), order_}.u32();
    const auto kind = info >> 24 & 0x1f;
    const auto members = info & 0xffff;
    if (kind == 0 || kind > btf_tails.size()) {
      at = 0;  // The size of an unknown kind is unknown too.
      break;
    }
    if (kind == btf_enum || kind == btf_enum64) {
      enumerators_left_ = members;
      is_wide_ = kind == btf_enum64;
      is_signed_ = info >> 31 != 0;
      tells_signs_ = tells_signs_ || is_wide_ || is_signed_;
    } else {
      at += btf_tails[kind - 1].fixed + members * btf_tails[kind - 1].each_member;
    }
  }
  types_.next = at == 0 ? types_.end : types_.next + at;
}

void BtfEnums::take_enumerator(ByteView entry) {
  Cursor fields{entry, order_};
  const auto name = by_offset_.find(fields.u32());
  if (name == by_offset_.end()) return;
  const std::uint64_t low = fields.u32();
  auto value = static_cast<std::int64_t>(is_wide_ ? std::uint64_t{fields.u32()} << 32 | low : low);
  if (is_signed_ && !is_wide_) value = sign_extend(low, 4);
  Seen& seen = seen_.try_emplace(*name->second, Seen{value, !is_wide_ && value > INT32_MAX}).first->second;
  seen.is_ambiguous = seen.is_ambiguous || seen.value != value;
}

// Before Linux 6.0, BTF did not tell a signed enum from an unsigned one.
EnumValues BtfEnums::values() const {
  EnumValues values;
  for (const auto& [name, seen] : seen_) {
    if (!seen.is_ambiguous && (tells_signs_ || !seen.may_be_negative)) values.emplace(name, seen.value);
  }
  return values;
}

}  // namespace sonde
