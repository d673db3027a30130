#pragma once

#include <initializer_list>

#include "common/abi/target.hpp"

namespace sonde::test {

// Target bytes, spelled out field by field.
struct Fields {
  explicit Fields(std::endian byte_order) : order{byte_order} {}

  Fields& number(std::uint64_t value, std::size_t width) {
    append_unsigned(bytes, value, width, order);
    return *this;
  }
  Fields& u32(std::initializer_list<std::uint32_t> values) {
    for (const auto value : values) number(value, 4);
    return *this;
  }
  Fields& u64(std::initializer_list<std::uint64_t> values) {
    for (const auto value : values) number(value, 8);
    return *this;
  }
  Fields& raw(ByteView more) {
    append(bytes, more);
    return *this;
  }
  // Padded with NULs to `room` bytes.
  Fields& text(std::string_view characters, std::size_t room) {
    raw(as_bytes(characters));
    bytes.resize(bytes.size() + room - characters.size());
    return *this;
  }

  std::endian order;
  Bytes bytes;
};

}  // namespace sonde::test
