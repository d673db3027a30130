#include "common/abi/target.hpp"

#include <array>

#include <catch2/catch.hpp>

namespace sonde {

TEST_CASE("an address is read in the target's width and byte order") {
  const auto [size, order, expected] =
      GENERATE(table<WordSize, std::endian, std::uint64_t>({{WordSize::bits32, std::endian::little, 0x84030281},
                                                            {WordSize::bits32, std::endian::big, 0x81020384},
                                                            {WordSize::bits64, std::endian::little, 0x8807060584030281},
                                                            {WordSize::bits64, std::endian::big, 0x8102038405060788}}));
  // High bits are set to expose sign extension.
  const std::array<std::uint8_t, 8> bytes{0x81, 0x02, 0x03, 0x84, 0x05, 0x06, 0x07, 0x88};
  const TargetReader reader{bytes, {size, order}};
  CHECK(reader.address_at(0) == TargetAddress{expected});
  CHECK_FALSE(reader.address_at(bytes.size() - static_cast<std::size_t>(size) + 1));
  CHECK_FALSE(reader.address_at(UINT64_MAX - 1));
}

TEST_CASE("a cursor that runs out gives zeros and stays failed") {
  const std::array<std::uint8_t, 5> bytes{1, 2, 3, 4, 5};
  Cursor in{bytes, std::endian::big};
  CHECK(in.u16() == 0x0102);
  CHECK(in.ok());
  CHECK(in.u32() == 0);
  CHECK(in.u8() == 0);
  CHECK_FALSE(in.ok());
}

}  // namespace sonde
