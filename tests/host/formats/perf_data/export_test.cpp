#include "host/formats/export/export.hpp"

#include <catch2/catch.hpp>

#include "tests/host/formats/perf_data/builder.hpp"
#include "tests/host/pass/fake_input.hpp"
#include "tests/support/support.hpp"

namespace sonde {
namespace {

TEST_CASE("an export tells of a declared stream's records and losses, but writes neither as perf's") {
  const StreamType ticks{StreamKind{200}, "ticks", "tick", "ticks", StreamEncoding::timed_records};
  const Bytes event{7, 0, 0, 0};
  test::FakeInput input{{test::at(10, 1, 1, TraceEvent{event}), test::at(20, {}, {}, StreamData{&ticks, event}),
                         test::at(30, {}, {}, Loss{ticks.kind, LossCause::spool_full, {}, 2, &ticks})}};
  REQUIRE(input.catalog()->add_format(
      "demo",
      "name: note\nID: 7\nformat:\n\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
      "print fmt: \"note\"\n"));
  const test::ScratchFolder folder;
  const ExportJob job{{{"fake", input}}, folder.write("perf.data", ""), {}, [](const std::string&) {}};

  CHECK_THAT(export_perf_data(job).warnings,
             Catch::VectorContains<std::string>("the recording lost 2 ticks in 1 gap: sonded's memory was full") &&
                 Catch::VectorContains<std::string>("1 record of other streams left out; 'sonde replay' shows them"));
  CHECK(test::PerfReading{test::read_bytes(job.path)}.story == "s10");
}

}  // namespace
}  // namespace sonde
