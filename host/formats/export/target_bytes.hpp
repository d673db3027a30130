#pragma once

#include "common/abi/target.hpp"

namespace sonde {

// Lays out fields one after another in a target's byte order: the reverse of Cursor.
class TargetBytes {
 public:
  explicit TargetBytes(std::endian order) : order_{order} {}

  std::endian order() const { return order_; }
  ByteView view() const { return bytes_; }
  std::size_t size() const { return bytes_.size(); }
  void clear() { bytes_.clear(); }

  // Each takes the low bytes of `value`.
  TargetBytes& number(std::uint64_t value, std::size_t width) {
    append_unsigned(bytes_, value, width, order_);
    return *this;
  }
  TargetBytes& u8(std::uint64_t value) { return number(value, 1); }
  TargetBytes& u16(std::uint64_t value) { return number(value, 2); }
  TargetBytes& u32(std::uint64_t value) { return number(value, 4); }
  TargetBytes& u64(std::uint64_t value) { return number(value, 8); }
  TargetBytes& i32(std::int32_t value) { return u32(static_cast<std::uint32_t>(value)); }

  TargetBytes& bytes(ByteView more) {
    append(bytes_, more);
    return *this;
  }
  TargetBytes& text(std::string_view more) { return bytes(as_bytes(more)); }
  // Up to any NUL in it, and then a NUL.
  TargetBytes& name(std::string_view more) { return text(text_before_nul(as_bytes(more))).u8(0); }
  TargetBytes& zeros(std::size_t count) {
    bytes_.resize(size() + count);
    return *this;
  }
  TargetBytes& align(std::size_t unit) { return zeros((unit - size() % unit) % unit); }

 private:
  Bytes bytes_;
  std::endian order_;
};

}  // namespace sonde
