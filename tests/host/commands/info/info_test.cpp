#include "host/commands/info/info.hpp"

#include <catch2/catch.hpp>

#include "host/output/warnings.hpp"
#include "tests/host/output/capture.hpp"
#include "tests/host/pass/fake_input.hpp"

namespace sonde {
namespace {

using Catch::Contains;
using test::at;
using test::printed_by;
using test::sample_at;

TEST_CASE("info sums the losses that have a count, and says that one has none") {
  test::FakeInput input{{at(1000, {}, 1, TraceEvent{}), at(3000, 1, 1, sample_at(CpuMode::user, 1)),
                         at(4000, {}, {}, Loss{StreamKind::events, LossCause::ring_full, {}, 40}),
                         at(5000, {}, {}, Loss{StreamKind::events, LossCause::ring_full, {}, {}}),
                         at(6000, {}, {}, Loss{StreamKind::samples, LossCause::spool_full, {}, 2})}};
  input.writable_status() = {false, "it ends inside a frame", {"no PMU"}, {{"late events", 3}}};
  const auto summary = summarize(input);
  const auto json = printed_by([&](Writer& out) { write_info_json(input, summary, out); });
  for (const char* entry : {R"("arch": "armv7l")", R"("word_size": 4)", R"("byte_order": "little")",
                            R"("page_size": 4096)", R"("cpus": 2)", R"("events": 1)", R"("samples": 1)",
                            R"("lost": 42)", R"("lost_exact": false)", R"("complete": false)", R"("hostname": null)"}) {
    CHECK_THAT(json, Contains(std::string{"\n  "} + entry + ",\n"));
  }
  CHECK_THAT(printed_by([&](Writer& out) { write_info_text(input, summary, out); }),
             Contains("lost      at least 40 events, 2 samples\n") && Contains("at least 40 events in 2 gaps") &&
                 Contains("0.000001 to 0.000003"));
  CHECK(input_warnings(input) ==
        std::vector<std::string>{"no PMU", "late events: 3",
                                 "the recording is cut: it ends inside a frame; all that is whole was read"});
}

TEST_CASE("a stack copy is whole unless it is empty or the device masks it") {
  const Bytes stack(8, 1);
  Sample sample = sample_at(CpuMode::user, 1);
  Summary summary;
  Device device;
  sample.user = UserState{};
  summary.add(at(1, 1, 1, sample));
  CHECK_FALSE(summary.has_whole_stacks(device));
  sample.user->stack = stack;
  summary.add(at(2, 1, 1, sample));
  CHECK(summary.has_whole_stacks(device));
  device.masks_stacks = true;
  CHECK_FALSE(summary.has_whole_stacks(device));
}

}  // namespace
}  // namespace sonde
