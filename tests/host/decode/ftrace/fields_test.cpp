#include <map>

#include <catch2/catch.hpp>

#include "tests/host/decode/ftrace/test_event.hpp"

namespace sonde::test {
namespace {

using Scalars = std::vector<FieldScalar>;

// A scalar is a list of one.
std::map<std::string, Scalars> fields_of(TestEvent& event) {
  std::map<std::string, Scalars> fields;
  event
      .whole = event.catalog.visit_fields(event.format("\"\""), event.payload, [&](auto name, const FieldValue& value) {
    const auto* array = std::get_if<std::span<const FieldScalar>>(&value);
    fields[std::string{name}] = array != nullptr ? Scalars{array->begin(), array->end()} : Scalars{std::get<0>(value)};
  });
  return fields;
}

}  // namespace

using namespace std::string_view_literals;

TEST_CASE("fields are read by their declared type, size and sign") {
  TestEvent event{GENERATE(from_range(all_abis))};
  event.catalog.add_printk_formats("0xc0001000 : \"old\"\n0xc0001000 : \"listed\"\n");
  event.number("short minus", 2, 0xfffe, true).number("u64 wide", 8, UINT64_MAX).word("void * pointer", 0x80000001);
  event.word("const char * known", 0xc0001000).word("const char * other", 0xc0002000);
  event.bytes("char comm[TASK_COMM_LEN]", "ab\0d"sv).declare("s16 list[1 + 1]", 4, true).raw(0xffff, 2).raw(2, 2);
  event.declare("odd_t by_count[2]", 8).raw(7, 4).raw(8, 4).bytes("struct odd opaque", "\1\2\3");

  auto fields = fields_of(event);
  CHECK(event.whole);
  CHECK(fields.size() == 9);
  CHECK(fields["minus"] == Scalars{std::int64_t{-2}});
  CHECK(fields["wide"] == Scalars{std::uint64_t{UINT64_MAX}});
  CHECK(fields["pointer"] == Scalars{TargetAddress{0x80000001}});
  CHECK(fields["known"] == Scalars{"listed"sv});
  CHECK(fields["other"] == Scalars{TargetAddress{0xc0002000}});
  CHECK(fields["comm"] == Scalars{"ab"sv});
  CHECK(fields["list"] == Scalars{std::int64_t{-1}, std::int64_t{2}});
  CHECK(fields["by_count"] == Scalars{std::uint64_t{7}, std::uint64_t{8}});
  CHECK(fields["opaque"] == Scalars{std::uint64_t{1}, std::uint64_t{2}, std::uint64_t{3}});
  CHECK(event.catalog.tid_of(event.payload) == 42);
  CHECK(event.catalog.format_of(event.payload) == event.catalog.formats().back());
}

TEST_CASE("__rel_loc counts from the end of its field, __data_loc from the record's start") {
  TestEvent event{GENERATE(from_range(all_abis))};
  const std::uint32_t length = GENERATE(4U, 400U);
  event.number("__rel_loc char near[]", 4, length << 16 | 4).number("__data_loc char[] far", 4, 4 << 16 | 20);
  event.raw("one\0two\0"sv);

  const bool overruns = length == 400;
  CHECK(event.print("%s %s", "__get_rel_str(near), __get_str(far)") == (overruns ? "<damaged> two" : "one two"));
  CHECK(event.whole == !overruns);
  auto fields = fields_of(event);
  CHECK(event.whole == !overruns);
  CHECK(fields["near"] == Scalars{overruns ? FieldScalar{} : "one"sv});
  CHECK(fields["far"] == Scalars{"two"sv});
}

TEST_CASE("a short record costs only the fields that it lacks") {
  TestEvent event{big64};
  event.number("int a", 4, 1, true).declare("int b", 4, true);
  CHECK(event.print("%d %d %5d", "REC->a, REC->b, REC->b + 1") == "1 <damaged> <damaged>");
  CHECK_FALSE(event.whole);
  CHECK(event.text("?") == "a=1 b=<damaged>");
  CHECK_FALSE(event.whole);
  CHECK(event.catalog.format_of(ByteView{event.payload}.first(1)) == nullptr);
}

TEST_CASE("text that is no format file is refused") {
  const auto* text =
      GENERATE("", "name: a\n", "ID: 1\n", "name: a\nID: 70000\n", "name: a\nID: 1\nfield:int a; size:4;\n");
  TestEvent event{little32};
  CHECK_FALSE(event.catalog.add_format("test", text));
  CHECK(event.catalog.formats().empty());
}

}  // namespace sonde::test
