#include <catch2/catch.hpp>

#include "tests/host/decode/ftrace/test_event.hpp"

namespace sonde::test {

using namespace std::string_view_literals;

TEST_CASE("numbers and strings are formatted as the kernel's printf does") {
  TestEvent event{GENERATE(from_range(all_abis))};
  CHECK(event.print("%5d|%-5d|%05d|%+d|% d|%.3d", "-42, 42, -42, 42, 42, 7") == "  -42|42   |-0042|+42| 42|007");
  CHECK(event.print("%x %X %#x %#X %#06x %o %#o", "171, 171, 171, 171, 171, 8, 8") == "ab AB 0xab 0XAB 0x00ab 10 010");
  CHECK(event.print("%#x|%.0d|%06.3d|%#o", "0, 0, 7, 0") == "0x0|0|000007|0");
  CHECK(event.print("%hhd %hhu %hd %hx", "255, 511, 65535, 0x12345") == "-1 255 -1 2345");
  CHECK(event.print("%lu %zd", "-1L, -1L") == event.by_size("4294967295 -1", "18446744073709551615 -1"));
  CHECK(event.print("%lld %Lx", "1ULL << 63, ~0ULL") == "-9223372036854775808 ffffffffffffffff");
  CHECK(event.print("%*d|%*d|%.*s|", "3, 1, -3, 2, 2, \"abc\"") == "  1|2  |ab|");
  CHECK(event.print("%5s|%-5s|%5.1s|%3c|%-2c|", "\"ab\", \"ab\", \"ab\", 'x', 'y'") == "   ab|ab   |    a|  x|y |");
}

TEST_CASE("addresses print as numbers, symbols and errors") {
  TestEvent event{GENERATE(from_range(all_abis))};
  event.symbols.add("c0001000 T _stext\nc0002000 T first\nc0002000 t alias\nc0002040 T second\nc0003000 T _etext\n");
  event.symbols.add("bf000000 t probe\t[wifi]\nbf000010 t $d\t[wifi]\nbf000020 t last\t[wifi]\n");
  event.catalog.add_printk_formats("0xc0005000 : \"a \\\"b\\\"\\tc\\d\"\n");

  CHECK(event.print("%p %px", "(void *)0xab, (void *)0") ==
        event.by_size("000000ab 00000000", "00000000000000ab 0000000000000000"));
  CHECK(event.print("%ps %pS %pf %pF", "0xc0002004, 0xc0002004, 0xc0002000, 0xc0002000") ==
        "first first+0x4/0x40 first first+0x0/0x40");
  CHECK(event.print("%pB", "0xc0002040") == "first+0x40/0x40");
  CHECK(event.print("%ps %pS", "0xbf000014, 0xbf000014") == "probe [wifi] probe+0x14/0x20 [wifi]");
  CHECK(event.print("%pS", "0xbf000024") == "last+0x4/<unknown:size> [wifi]");
  CHECK(event.print("%pS %ps %ps %ps", "0, 0xbf100000, 0xc0000fff, 0xc0003000") ==
        "0x0 0xbf100000 0xc0000fff 0xc0003000");
  CHECK(event.print("%pe %pe %pe", "(void *)-22, (void *)-517, (void *)-4000") == "-EINVAL -EPROBE_DEFER -4000");
  CHECK(event.print("%s", "(char *)0xc0005000") == "a \"b\"\tc\\d");
  CHECK(event.print("%s %s %s", "(char *)0, (char *)16, (char *)0xc0005001") ==
        "(null) (efault) <unknown:string@0xc0005001>");
  CHECK(event.print("%pd", "(void *)0xc0006000") == "<unknown:memory@0xc0006000>");
}

TEST_CASE("%p prints the network addresses, identifiers and buffers of a record") {
  TestEvent event{GENERATE(from_range(all_abis))};
  event.bytes("u8 b[16]", "\x01\x02\x03\x04\x05\xf6\x07\x08\x09\x0a\x0b\x0c\x0d\x0e\x0f\x10");
  event.declare("u8 v4[8]", 8).raw(2, 2).raw("\x1f\x90\x0a\0\0\x01"sv);
  event.declare("u8 v6[28]", 28).raw(10, 2).raw("\0\x50\0\0\0\x05\xfe\x80\0\0\0\0\0\0\0\0\0\0\0\0\0\x02"sv).raw(3, 4);
  event.number("phys_addr_t at", 8, 0x1234).bytes("char odd[4]", "a\n\x01\\");

  CHECK(event.print("%pM %pMR %pMF %pm", "REC->b, REC->b, REC->b, REC->b") ==
        "01:02:03:04:05:f6 f6:05:04:03:02:01 01-02-03-04-05-f6 0102030405f6");
  CHECK(event.print("%pI4 %pi4 %pI4l", "REC->b, REC->b, REC->b") == "1.2.3.4 001.002.003.004 4.3.2.1");
  CHECK(event.print("%pI4h", "REC->b") == event.by_order("4.3.2.1", "1.2.3.4"));
  CHECK(event.print("%pI6 %pi6", "REC->b, REC->b") ==
        "0102:0304:05f6:0708:090a:0b0c:0d0e:0f10 0102030405f60708090a0b0c0d0e0f10");
  CHECK(event.print("%pISpc %pISpc %pISc %pISpfsc %pIS", "REC->v4, REC->v6, REC->v6, REC->v6, REC->b") ==
        "10.0.0.1:8080 [fe80::2]:80 fe80::2 [fe80::2]:80/5%3 (einval)");
  CHECK(event.print("%pU %pUL", "REC->b, REC->b") ==
        "01020304-05f6-0708-090a-0b0c0d0e0f10 04030201-F605-0807-090A-0B0C0D0E0F10");
  CHECK(event.print("%3ph|%*phD|%2phN|%*phC|", "REC->b, 2, REC->b, REC->b, 0, REC->b") == "01 02 03|01-02|0102||");
  CHECK(event.print("%pa", "&REC->at") == "0x0000000000001234");
  CHECK(event.print("%4pE %4pEhp", "REC->odd, REC->odd") == R"(a\n\001\ a\x0a\x01\)");
  CHECK(event.print("%pU", "REC->odd") == "<damaged>");
  CHECK_FALSE(event.whole);
}

TEST_CASE("%pI6c shortens the first longest run of zeros") {
  const auto [bytes, expected] = GENERATE(table<std::string_view, std::string>({
      {"\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"sv, "::"},
      {"\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\1"sv, "::1"},
      {"\0\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0"sv, "1::"},
      {"\0\1\0\0\0\0\0\2\0\0\0\0\0\3\0\4"sv, "1::2:0:0:3:4"},
      {"\0\1\0\0\0\2\0\3\0\4\0\5\0\6\0\7"sv, "1:0:2:3:4:5:6:7"},
      {"\0\0\0\0\0\0\0\0\0\0\xff\xff\x7f\0\0\1"sv, "::ffff:127.0.0.1"},
      {"\xfe\x80\0\0\0\0\0\0\0\0\x5e\xfe\1\2\3\4"sv, "fe80::5efe:1.2.3.4"},
  }));
  CHECK(TestEvent{little32}.bytes("u8 a[16]", bytes).print("%pI6c", "REC->a") == expected);
}

TEST_CASE("a table gives labels for numbers, and never guesses an enum's") {
  const auto [value, label] = GENERATE(table<std::uint64_t, std::string>({{0, "off"}, {1, "on"}, {7, "0x7"}}));
  TestEvent event{GENERATE(from_range(all_abis))};
  event.number("int state", 4, value, true);
  CHECK(event.print("%s", R"(__print_symbolic(REC->state, { 0, "off" }, { 1, "on" }))") == label);
  CHECK(event.support().level == FormatSupport::Level::full);
  CHECK(event.print("%s", R"(__print_symbolic(REC->state, { STATE_OFF, "off" }, { STATE_ON, "on" }))") ==
        "0x" + std::to_string(value));
  CHECK(event.support().level == FormatSupport::Level::with_unknowns);
}

TEST_CASE("the __print helpers") {
  TestEvent event{GENERATE(from_range(all_abis))};
  event.number("int flags", 4, 0x1b, true).number("int minus", 4, 0xffffffff, true).number("u64 wide", 8, 1ULL << 40);
  event.bytes("u8 b[18]", "ABCDEFGHIJKLMNOP\1\2").declare("u16 list[2]", 4).raw(0x1234, 2).raw(5, 2);

  CHECK(event.print("%s", R"(__print_flags(REC->flags, "|", {3, "AB"}, {1, "A"}, {4, "C"}, {1 << 3, "D"}))") ==
        "AB|D|0x10");
  CHECK(event.print("[%s]", R"(__print_flags(0, "|", {1, "A"}))") == "[]");
  CHECK(event.print("%s", R"(__print_flags(REC->flags, ",", {1, "A"}, {0, ((void *)0)}, {2, "B"}))") == "A,0x1a");
  CHECK(event.print("%s", R"(__print_flags_u64(REC->wide, "", {1ULL << 40, "HIGH"}))") == "HIGH");
  CHECK(event.print("%s", R"(__print_symbolic(REC->minus, {1, "A"}))") ==
        event.by_size("0xffffffff", "0xffffffffffffffff"));
  CHECK(event.print("%-5s|", R"(REC->flags ? __print_symbolic(REC->minus, {-1, "ALL"},) : "none")") == "ALL  |");
  CHECK(event.print("%s %s", "__print_hex(REC->b, 3), __print_hex_str(REC->b, 3)") == "41 42 43 414243");
  CHECK(event.print("%s", "__print_hex(REC->b, 18)") == "41 42 43 44 45 46 47 48 49 4a 4b 4c 4d 4e 4f 5001 02");
  CHECK(event.print("%s %s", "__print_array(REC->list, 2, sizeof(u16)), __print_array(REC->list, 0, 2)") ==
        "{0x1234,0x5} {}");
  CHECK(event.print("%s", R"(__print_hex_dump("> ", DUMP_PREFIX_OFFSET, 16, 1, REC->b, 18, true))") ==
        "\n> 00000000: 41 42 43 44 45 46 47 48 49 4a 4b 4c 4d 4e 4f 50  ABCDEFGHIJKLMNOP\n"
        "> 00000010: 01 02                                            ..\n");
  CHECK(event.print("%s", "__print_array(REC->list, 3, 2)") == "<damaged>");
}

TEST_CASE("a bitmask is an array of the recorder's longs") {
  TestEvent event{GENERATE(from_range(all_abis))};
  event.number("__data_loc unsigned long[] cpus", 4, 8 << 16 | 12);
  event.abi.word_bytes() == 4 ? event.raw(0x8000000b, 4).raw(0x11, 4) : event.raw(0x118000000b, 8);
  CHECK(event.print("%s", "__get_bitmask(cpus)") == "00000011,8000000b");
  CHECK(event.print("%*pb", "34, __get_dynamic_array(cpus)") == "1,8000000b");
  CHECK(event.print("%*pbl", "__get_dynamic_array_len(cpus) * 8, __get_dynamic_array(cpus)") == "0-1,3,31-32,36");
}

}  // namespace sonde::test
