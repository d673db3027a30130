#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>

#include "common/base/bytes.hpp"

namespace sonde {

enum class WordSize : std::uint8_t { bits32 = 4, bits64 = 8 };

// How the recorder's kernel lays out numbers.
struct TargetAbi {
  // No default: a guess would pass on a desktop and misread a board.
  constexpr TargetAbi(WordSize size, std::endian order) : word_size{size}, byte_order{order} {}
  constexpr std::size_t word_bytes() const { return static_cast<std::size_t>(word_size); }
  friend bool operator==(const TargetAbi&, const TargetAbi&) = default;

  WordSize word_size;
  std::endian byte_order;
};

// Orders and hashes, but cannot be dereferenced or mistaken for a length.
enum class TargetAddress : std::uint64_t {};
constexpr std::uint64_t value_of(TargetAddress address) { return static_cast<std::uint64_t>(address); }

// Unchecked, for loops that have bounded `at` already. Everything else goes through TargetReader.
template <class Unsigned>
Unsigned load(const std::uint8_t* at, std::endian order) {
  Unsigned value = 0;
  std::memcpy(&value, at, sizeof value);
  if (order == std::endian::native) return value;
  if constexpr (sizeof value == 2) value = __builtin_bswap16(value);
  if constexpr (sizeof value == 4) value = __builtin_bswap32(value);
  if constexpr (sizeof value == 8) value = __builtin_bswap64(value);
  return value;
}

// Appends the low `width` bytes of `value`.
inline void append_unsigned(Bytes& out, std::uint64_t value, std::size_t width, std::endian order) {
  for (std::size_t i = 0; i < width; ++i) {
    out.push_back(static_cast<std::uint8_t>(value >> 8 * (order == std::endian::big ? width - 1 - i : i)));
  }
}

// The low `width` (1 to 8) bytes of `value`, as a signed number.
constexpr std::int64_t sign_extend(std::uint64_t value, std::size_t width) {
  const auto unused_bits = 64 - 8 * width;
  return static_cast<std::int64_t>(value << unused_bits) >> unused_bits;
}

// Bounds-checked reads of target bytes. Offsets take 64 bits because they often come from the bytes themselves.
class TargetReader {
 public:
  constexpr TargetReader(ByteView bytes, TargetAbi abi) : bytes_{bytes}, abi_{abi} {}

  ByteView bytes() const { return bytes_; }
  TargetAbi abi() const { return abi_; }

  std::optional<ByteView> bytes_at(std::uint64_t offset, std::uint64_t size) const noexcept {
    // offset + size could wrap.
    if (offset > bytes_.size() || size > bytes_.size() - offset) return std::nullopt;
    return bytes_.subspan(static_cast<std::size_t>(offset), static_cast<std::size_t>(size));
  }

  // `width` is 1, 2, 4 or 8.
  std::optional<std::uint64_t> unsigned_at(std::uint64_t offset, std::size_t width) const noexcept {
    const auto field = bytes_at(offset, width);
    if (!field) return std::nullopt;
    switch (width) {
      case 1:
        return field->front();
      case 2:
        return load<std::uint16_t>(field->data(), abi_.byte_order);
      case 4:
        return load<std::uint32_t>(field->data(), abi_.byte_order);
      case 8:
        return load<std::uint64_t>(field->data(), abi_.byte_order);
      default:
        return std::nullopt;
    }
  }

  std::optional<TargetAddress> address_at(std::uint64_t offset) const noexcept {
    const auto word = unsigned_at(offset, abi_.word_bytes());
    return word ? std::optional{TargetAddress{*word}} : std::nullopt;
  }

 private:
  ByteView bytes_;
  TargetAbi abi_;
};

// Reads target fields one after another. A read past the end gives zeros and clears ok(), so callers check once.
class Cursor {
 public:
  Cursor(ByteView bytes, std::endian order) : rest_{bytes}, order_{order} {}

  bool ok() const { return ok_; }
  ByteView rest() const { return rest_; }

  ByteView take(std::uint64_t size) {
    if (size > rest_.size()) {
      ok_ = false;
      return rest_ = {};
    }
    const auto taken = rest_.first(static_cast<std::size_t>(size));
    rest_ = rest_.subspan(taken.size());
    return taken;
  }

  std::uint8_t u8() { return number<std::uint8_t>(); }
  std::uint16_t u16() { return number<std::uint16_t>(); }
  std::uint32_t u32() { return number<std::uint32_t>(); }
  std::uint64_t u64() { return number<std::uint64_t>(); }
  std::int32_t i32() { return static_cast<std::int32_t>(u32()); }
  std::uint64_t word(WordSize size) { return size == WordSize::bits32 ? u32() : u64(); }

 private:
  template <class Unsigned>
  Unsigned number() {
    const auto field = take(sizeof(Unsigned));
    return field.empty() ? Unsigned{0} : load<Unsigned>(field.data(), order_);
  }

  ByteView rest_;
  std::endian order_;
  bool ok_ = true;
};

}  // namespace sonde
