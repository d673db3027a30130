// The names in a print format that the kernel leaves for the linker and the compiler.
#include <catch2/catch.hpp>

#include "tests/host/decode/ftrace/test_event.hpp"

namespace sonde::test {

TEST_CASE("a kernel symbol in a format is its address, unless it is a variable") {
  TestEvent event{GENERATE(from_range(all_abis))};
  event.number("s32 offset", 4, 0x114, true).number("s32 back", 4, 0xfffff010, true);
  event.symbols.add(
      "c0100000 T _text\nc0100000 T _stext\nc0100100 T lock_it\nc0100180 t local\nc0100200 T _etext\n"
      "c0200000 D jiffies\nc0200010 d twice\nc0200020 d twice\nc00ff000 t probe\t[m]\nc00ff100 t last\t[m]\n");
  CHECK(event.print("%pS", "(void *)((unsigned long)(_stext) + REC->offset)") == "lock_it+0x14/0x80");
  CHECK(event.support().level == FormatSupport::Level::full);
  CHECK(event.print("%pS", "_stext + REC->back") == "probe+0x10/0x100 [m]");
  CHECK(event.print("%ld", "_etext - _stext") == "512");
  CHECK(event.print("%lx", "(unsigned long)lock_it") == "c0100100");
  CHECK(event.print("%lx", "(unsigned long)&jiffies") == "c0200000");
  for (const std::string name : {"jiffies", "local", "probe", "absent"}) {
    CHECK(event.print("%lx", name) == "<unknown:" + name + ">");
  }
  CHECK(event.print("%lx", "&twice") == "<unknown:twice>");
}

TEST_CASE("the kernel's own enumerators come before those of the table") {
  TestEvent event{GENERATE(from_range(all_abis))};
  event.number("int mode", 4, 3, true);
  const auto& format = event.format(
      R"("%s %d %llx OWN", __print_symbolic(REC->mode, { HRTIMER_MODE_REL_PINNED, "OWN" }, { OWN, "own" }), 1-BELOW, )"
      "(u64)HIGH");
  const auto text = [&] {
    std::string out;
    event.catalog.append_text(format, event.payload, out);
    return out;
  };
  CHECK(text() == "OWN <unknown:BELOW> <unknown:HIGH> OWN");
  CHECK(unresolved_enums(format) == EnumNames{"BELOW", "HIGH", "OWN"});
  event.catalog.add_enums(parse_enum_lines("HRTIMER_MODE_REL_PINNED 9\nOWN 3\nBELOW -2\nHIGH 2147483648\nbad\n"));
  CHECK(text() == "own 3 80000000 OWN");
  CHECK(format.file_text.find(R"({ 9, "OWN" }, { 3, "own" })") != std::string::npos);
}

}  // namespace sonde::test
