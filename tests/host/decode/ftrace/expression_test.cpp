#include <catch2/catch.hpp>

#include "host/decode/ftrace/limits.hpp"
#include "tests/host/decode/ftrace/test_event.hpp"

namespace sonde::test {

TEST_CASE("expressions follow C's rules in the recorder's widths") {
  TestEvent event{GENERATE(from_range(all_abis))};
  event.number("int minus", 4, 0xfffffff9, true).number("unsigned int big", 4, 0x80000000);
  event.number("u8 byte", 1, 200).number("s8 tiny", 1, 0xfe, true).number("u16 half", 2, 0x1234);
  event.word("unsigned long ones", UINT64_MAX).number("u64 wide", 8, 0x123456789abcdef0);
  event.declare("u16 list[3]", 6).raw(10, 2).raw(20, 2).raw(30, 2).bytes("char name[4]", {"abc\0", 4});

  struct Row {
    const char* conversion;
    const char* expression;
    const char* on_32;
    const char* on_64 = on_32;
  };
  const std::vector<Row> rows{
      {"%d", "1 + 2 * 3 - 8 / 2 % 3", "6"},
      {"%d", "1 | 6 & 3 ^ 8", "11"},
      {"%d", "1 << 2 + 1 == 8", "1"},
      {"%d", "010 + 0x10 + 0b10 + 'A' + '\\n'", "101"},
      {"%d", "REC->minus / 2", "-3"},
      {"%d", "REC->minus % 4", "-3"},
      {"%d", "REC->minus >> 1", "-4"},
      {"%u", "REC->big >> 31", "1"},
      {"%u", "REC->big + REC->big", "0"},
      {"%d", "REC->big", "-2147483648"},
      {"%u", "REC->tiny", "4294967294"},
      {"%d", "REC->byte + REC->byte", "400"},
      {"%d", "~REC->byte", "-201"},
      {"%d", "-REC->tiny", "2"},
      {"%d", "REC->minus < 1U", "0"},
      {"%d", "REC->minus < REC->byte", "1"},
      {"%d", "-1L < REC->big", "0", "1"},
      {"%d", "REC->minus <= -7 && REC->minus >= -7 && REC->minus != 0 && !(REC->minus > -7)", "1"},
      {"%d", "0 || REC->wide", "1"},
      {"%d", "REC->ones == -1UL", "1"},
      {"%d", "REC->ones == 0xffffffff", "1", "0"},
      {"%d", "-2147483648 < 0", "1"},
      {"%d", "-0x80000000 < 0", "0"},
      {"%llu", "(u64)(REC->ones + 1UL + REC->big + REC->big)", "0", "4294967296"},
      {"%llx", "(u64)(unsigned long)REC->wide", "9abcdef0", "123456789abcdef0"},
      {"%lld", "(long long)(1 ? REC->minus : REC->big)", "4294967289"},
      {"%d", "(s8)REC->byte", "-56"},
      {"%d", "(char)REC->byte", "200"},
      {"%d", "(bool)REC->big", "1"},
      {"%d", "(unsigned short)REC->minus", "65529"},
      {"%d", "(typeof(REC->byte))0x1ff", "255"},
      {"%zu", "sizeof(long) + sizeof(struct page *)", "8", "16"},
      {"%zu", "sizeof(REC->list) / sizeof((REC->list)[0]) + sizeof(struct { int:(-!!(0)); })", "3"},
      {"%zu", "sizeof REC->byte + sizeof(+REC->byte) + sizeof(\"ab\")", "8"},
      {"%d", "REC->list[2] + *REC->list + *(REC->list + 1) + *&REC->byte", "260"},
      {"%d", "(REC)->list[REC->byte / 200]", "20"},
      {"%s", "&REC->name[1]", "bc"},
      {"%c", "\"xyz\"[REC->byte & 1 ? 0 : 2]", "z"},
      {"%s", "REC->byte > 200 ? \"a\" : REC->byte < 200 ? \"b\" : \"c\" \"d\"", "cd"},
      {"%d", "REC->byte - 200 ?: REC->half + 1 ?: 9", "4661"},
      {"%lx", "(u32 *)0x1000 + 2", "1008"},
      {"%x", "__builtin_constant_p(REC->half) ? 0 : __fswab16(REC->half)", "3412"},
      {"%d", "__ilog2_u64(REC->wide) + __builtin_clz(REC->byte)", "84"},
      {"%d", "__builtin_expect(!!(REC->ones >= (unsigned long)-4095), 0)", "1"},
      {"%lld", "(((ktime_t) { .tv64 = REC->minus }).tv64)", "-7"},
      {"%d", "({ typeof(REC->byte) a = 300, b = 2; a += b; a < 50 ? a : 50; })", "46"},
      {"%d", "({ int a = 1; { int a = 5; a = 6; } if (REC->big) a <<= 3; else a = 0; a; })", "8"},
      {"%d", "({ __auto_type a = REC->tiny; do { a *= 2; break; a = 0; } while (0); a; })", "-4"},
      {"%s", R"(({ char *s; switch (REC->byte) { case 1: s = "a"; break; case 200: case 3: s = "b"; break;
                   default: s = "c"; } s; }))",
       "b"},
      {"%d", "({ int n = 0; switch (REC->tiny) { case 1: n = 9; default: n += 1; case 2: n += 2; } n; })", "3"},
  };
  for (const auto& row : rows) {
    CAPTURE(row.expression);
    CHECK(event.print(row.conversion, row.expression) == event.by_size(row.on_32, row.on_64));
    CHECK(event.support().level == FormatSupport::Level::full);
  }
  CHECK(event.print("%x", "*(u8 *)&REC->half") == event.by_order("34", "12"));
  CHECK(event.print("%x", "__le16_to_cpup((__le16 *)REC->name)") == "6261");
}

TEST_CASE("plain char is signed if the recorder's fields say so") {
  TestEvent event{little64};
  CHECK(event.number("char c", 1, 0, true).print("%d", "(char)200") == "-56");
}

TEST_CASE("what only the kernel knows is marked, and the rest of the line is right") {
  TestEvent event{GENERATE(from_range(all_abis))};
  event.word("unsigned long pfn", 5).word("struct device * dev", 0xc0001000).number("int zero", 4, 0, true);

  CHECK(event.print("page=%p pfn=%lu", "mem_map + REC->pfn, REC->pfn") == "page=<unknown:mem_map> pfn=5");
  CHECK(event.whole);
  CHECK(event.support().level == FormatSupport::Level::with_unknowns);
  CHECK(event.support().reason == "mem_map");
  CHECK(event.print("%.3s|%d", "dev_name(REC->dev), 1") == "<unknown:dev_name()>|1");
  CHECK(event.print("%d", "REC->dev->id") == "<unknown:id>");
  CHECK(event.print("%p", "(struct page *)0x1000 + REC->pfn") == "<unknown:sizeof>");
  CHECK(event.print("%d", "(odd_t)REC->pfn") == "<unknown:odd_t>");
  CHECK(event.print("%d", "*(int *)REC->dev") == "<unknown:memory>");
  CHECK(event.print("%s", "REC->pfn == SOME_ENUM ? \"yes\" : \"no\"") == "<unknown:SOME_ENUM>");
  CHECK(event.print("%d", "({ int n = 0; switch (REC->pfn) { case SOME_ENUM: n = 1; } n; })") == "<unknown:SOME_ENUM>");
  CHECK(event.print("%d", "({ int n; n; })") == "<unknown:unset>");
  CHECK(event.print("%d %d", "1 / REC->zero, 1 << (REC->pfn * 8)") == "<unknown:undefined> <unknown:undefined>");
  // A branch that is not taken needs nothing.
  CHECK(event.print("%d %d", "REC->zero ? jiffies : 3, REC->zero && jiffies") == "3 0");
}

TEST_CASE("a format that cannot be compiled prints its fields by name") {
  std::string long_sum = "REC->a";
  for (int i = 0; i < deepest_expression; ++i) long_sum += " + REC->a";
  const auto print_format =
      GENERATE_COPY(as<std::string>{}, "", R"("%d %d", REC->a)", R"("%y", REC->a)", R"("%d", REC->a +)",
                    R"("%s", __get_str(none))", R"("%d", ({ int i = 0; while (i < 3) i += 1; i; }))",
                    R"("%d", )" + long_sum, R"("%d", )" + std::string(20000, '(') + "1" + std::string(20000, ')'),
                    R"("%d", )" + std::string(20000, '!') + "1");
  TestEvent event{big32};
  event.number("int a", 4, 0xffffffff, true).bytes("char b[4]", {"hi\0x", 4}).bytes("u8 c[2]", "\1\2");
  event.word("void * d", 0xc0de);
  CHECK(event.text(print_format) == "a=-1 b=hi c={1,2} d=0xc0de");
  CHECK(event.support().level == FormatSupport::Level::fields_by_name);
  CHECK_FALSE(event.support().reason.empty());
}

TEST_CASE("the format string may hold quotes and newlines that are not escaped") {
  TestEvent event{little32};
  event.number("int a", 4, 3, true);
  CHECK(event.text(R"("name="%s", a=%d", "x", REC->a)") == R"(name="x", a=3)");
  CHECK(event.text(R"("name=\"%s\"" "\t%d%%", "x", REC->a)") == "name=\"x\"\t3%");
  CHECK(event.text("\"a=%d\n\", REC->a") == "a=3\n");
}

TEST_CASE("the text of one event is bounded") {
  TestEvent event{little32};
  std::string conversions;
  std::string arguments = "1";
  for (int i = 0; i < 20; ++i) {
    conversions += "%999999999d";
    arguments += ", 1";
  }
  const auto text = event.print(conversions, arguments);
  CHECK(text.size() == longest_event_text + 5);
  CHECK(text.ends_with("<cut>"));
}

}  // namespace sonde::test
