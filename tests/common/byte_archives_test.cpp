#include "common/wire/byte_archives.hpp"

#include <sstream>

#include <catch2/catch.hpp>
#include <cereal/archives/portable_binary.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>

namespace sonde::wire {
namespace {

struct EveryKind {
  std::int32_t negative = 0;
  std::uint64_t wide = 0;
  bool flag = false;
  std::string text;
  Bytes bytes;
  std::optional<std::uint16_t> present, absent;
  std::vector<std::int32_t> numbers;
  std::vector<std::string> texts;

  void serialize(auto& archive, std::uint32_t) {
    archive(negative, wide, flag, text, bytes, present, absent, numbers, texts);
  }
  bool operator==(const EveryKind&) const = default;
};

TEST_CASE("the byte archives agree with Cereal's portable binary archive") {
  using Options = cereal::PortableBinaryOutputArchive::Options;
  const EveryKind value{-2, 0x8102030405060708, true, "text", {0, 255}, 0x8001, {}, {-1, 258}, {"a", ""}};
  const auto by_cereal = [&](const Options& options) {
    std::ostringstream stream;
    cereal::PortableBinaryOutputArchive{stream, options}(value);
    return stream.str();
  };
  Bytes ours;
  ByteOutputArchive{ours}(value);
  CHECK(as_text(ours) == by_cereal(Options::LittleEndian()));
  for (const auto& text : {by_cereal(Options::LittleEndian()), by_cereal(Options::BigEndian())}) {
    EveryKind read;
    ByteInputArchive{as_bytes(text)}(read);
    CHECK(read == value);
  }
}

}  // namespace
}  // namespace sonde::wire
