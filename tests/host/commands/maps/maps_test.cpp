#include "host/commands/maps/maps.hpp"

#include <catch2/catch.hpp>

#include "tests/host/output/capture.hpp"
#include "tests/host/pass/fake_input.hpp"

namespace sonde {
namespace {

using Catch::Contains;
using test::at;
using test::printed_by;

TEST_CASE("maps keeps a path whole and gives null for what is unknown") {
  test::FakeInput input{{at(1, 10, 10, test::file_map(0x1000, 0xa000, "/my app/a  b (deleted)", 5, {}, "\xab\xcd"))}};
  const auto history = map_history(input, {});
  CHECK(
      printed_by([&](Writer& out) { write_maps_json(history, out); }) ==
      "[\n"
      R"({"pid":10,"start":"0x1000","end":"0xa000","offset":"0x0","path":"/my app/a  b","major":8,"minor":1,"inode":5,)"
      R"("generation":null,"build_id":"abcd","synthesized":true,"deleted":true,"executable":true,"inherited":false,)"
      R"("time_ns":1,"comm":null,"file":1})"
      "\n]\n");
  CHECK_THAT(printed_by([&](Writer& out) { write_maps_text(history, out); }), Contains("/my app/a  b (deleted)\n"));
}

}  // namespace
}  // namespace sonde
