#include "common/abi/btf_enums.hpp"

#include <catch2/catch.hpp>

namespace sonde {
namespace {

// BTF by Documentation/bpf/btf.rst.
struct MadeBtf {
  std::uint32_t name(const std::string& text) {
    const auto offset = base + static_cast<std::uint32_t>(strings.size());
    strings.append(text).push_back('\0');
    return offset;
  }
  void words(std::initializer_list<std::uint32_t> values) {
    for (const auto value : values) append_unsigned(types, value, 4, order);
  }
  void read_into(BtfEnums& search, std::size_t missing = 0) const {
    Bytes file;
    append_unsigned(file, 0xeb9f, 2, order);
    append(file, Bytes{1, 0});
    for (const auto value : {std::size_t{24}, std::size_t{0}, types.size(), types.size(), strings.size()}) {
      append_unsigned(file, value, 4, order);
    }
    append(file, types);
    append(file, as_bytes(strings));
    file.resize(file.size() - missing);
    search.open([file](std::uint64_t offset, std::size_t size) {
      const auto piece = ByteView{file}.subspan(static_cast<std::size_t>(std::min<std::uint64_t>(offset, file.size())));
      return Bytes{piece.data(), piece.data() + std::min(size, piece.size())};
    });
    while (search.read_piece()) continue;
  }

  std::endian order;
  std::uint32_t base = 0;
  std::string strings{};
  Bytes types{};
};

constexpr std::uint32_t struct_kind = 4 << 24, enum_kind = 6 << 24, enum64_kind = 19 << 24, signed_flag = 1U << 31;

TEST_CASE("enumerators are found in BTF wherever its pieces end") {
  MadeBtf btf{GENERATE(std::endian::little, std::endian::big)};
  const auto shift = GENERATE(range(0U, 6U));
  btf.name(std::string(BtfEnums::piece_size - shift - 1, 'x'));
  const auto members = static_cast<std::uint32_t>(BtfEnums::piece_size / 12 - shift);
  const auto small = btf.name("SMALL");
  btf.words({0, struct_kind | members, 4});
  for (std::uint32_t i = 0; i < members; ++i) btf.words({small, enum_kind | 1, 9});
  btf.words({0, enum_kind | 3, 4, small, 3, btf.name("HIGH"), 0x80000000, btf.name("UNWANTED"), 1});
  btf.words({0, signed_flag | enum_kind | 1, 4, btf.name("BELOW"), 0xfffffffe});
  btf.words({0, enum64_kind | 1, 8, btf.name("WIDE"), 1, 2});
  const auto twice = btf.name("TWICE");
  btf.words({0, enum_kind | 2, 4, twice, 1, small, 3, 0, enum_kind | 1, 4, twice, 2});

  BtfEnums search{{"SMALL", "HIGH", "BELOW", "WIDE", "TWICE", "ABSENT", "MALL"}};
  btf.read_into(search);
  CHECK(enum_lines(search.values()) == "BELOW -2\nHIGH 2147483648\nSMALL 3\nWIDE 8589934593\n");
}

TEST_CASE("a module's BTF refers to the kernel's strings, and old BTF tells no signs") {
  MadeBtf kernel{std::endian::little};
  const auto shared = kernel.name("SHARED");
  kernel.words({0, enum_kind | 1, 4, kernel.name("DOUBT"), 0xffffffff});
  MadeBtf module{std::endian::little, static_cast<std::uint32_t>(kernel.strings.size())};
  MadeBtf other = module;
  module.words({0, enum_kind | 2, 4, shared, 5, module.name("OWN"), 6});
  other.words({0, enum_kind | 1, 4, other.name("AT_THE_SAME_OFFSET"), 7});

  BtfEnums search{{"SHARED", "OWN", "DOUBT"}};
  for (const auto* file : {&kernel, &module, &other}) file->read_into(search);
  CHECK(search.values() == EnumValues{{"OWN", 6}, {"SHARED", 5}});
}

TEST_CASE("BTF ends at an unknown kind, and a name that is cut short is none") {
  MadeBtf btf{std::endian::little};
  btf.words(
      {0, enum_kind | 2, 4, btf.name("FIRST"), 1, 12, 3, 0, 25 << 24, 0, 0, enum_kind | 1, 4, btf.name("AFTER"), 2});
  btf.name("CUT");
  BtfEnums search{{"FIRST", "AFTER", "CUT"}};
  btf.read_into(search, 1);
  CHECK(search.values() == EnumValues{{"FIRST", 1}});
}

TEST_CASE("only what may be an enumerator is sought") {
  const auto names = enum_names_in(
      "name: E\nprint fmt: \"A=%s \\\"B\\\"\", __print_symbolic(REC->Mode, { lower, \"C\" }, { (gfp_t)(1UL << BIT), "
      "\"D\" }, { 0xAB, NULL }), __get_str(Name), jiffies, CALL(x.Y), 'Z', LAST\n");
  CHECK(names == std::vector<std::string_view>{"lower", "BIT", "LAST"});
}

}  // namespace
}  // namespace sonde
