#include "host/commands/report/output.hpp"

#include <catch2/catch.hpp>

#include "common/base/text.hpp"
#include "host/commands/report/overview.hpp"
#include "host/output/warnings.hpp"
#include "tests/host/code/symbols/toolchain.hpp"
#include "tests/host/commands/report/kernel_stacks.hpp"
#include "tests/host/output/capture.hpp"

namespace sonde {
namespace {

using Catch::Contains;
using test::at;
using test::printed_by;
using test::sample_at;

ReportView view_of_all() {
  ReportView view;
  view.all = true;
  return view;
}

TEST_CASE("folded stacks run from the outermost frame, with harmless names") {
  Bytes chain;
  // The return address is the first byte of the function after the caller.
  for (const std::int64_t word : {-128LL, 0xc0000210LL, 0xc0000100LL}) {
    append_unsigned(chain, static_cast<std::uint64_t>(word), 8, std::endian::little);
  }
  test::FakeInput input{{at(1, 10, 10, ThreadNamed{"a;b\nc"}), at(1, 10, 10, test::file_map(0, 0x2000, "/bin/x", 5)),
                         at(2, 10, 10, sample_at(CpuMode::kernel, 0xc0000210, chain)),
                         at(3, 10, 10, sample_at(CpuMode::user, 0x1000)),
                         at(4, 10, 10, sample_at(CpuMode::user, 0x1004))}};
  const auto profile = build_profile(input, {});
  CHECK(printed_by([&](Writer& out) { write_folded(profile, profile.counters.at(0), out); }) ==
        "a:b\\x0ac;[x] 2\na:b\\x0ac;entry;idle 1\n");
}

TEST_CASE("a report tells of losses, and of both build IDs of a wrong file") {
  const test::ScratchFolder root;
  const test::BuiltProgram other{root, "bin/a", "-Wl,--build-id=0x66616b65"};
  test::FakeInput input{{at(1, 10, 10, test::file_map(0, 0x20000, "/bin/a", 5, 1, "true")),
                         at(2, 10, 10, sample_at(CpuMode::user, other.offset_of("main"))),
                         at(3, {}, {}, Loss{StreamKind::tasks, LossCause::ring_full, {}, 1})}};
  ProfileOptions options;
  options.stacks.symbols.sysroots = {root.path()};
  const auto profile = build_profile(input, options);
  CHECK_THAT(printed_by([&](Writer& out) { write_report_text(profile, view_of_all(), out); }),
             Contains("1 sample of cpu-clock") && Contains("100.00%") && Contains("lost 1 task record in 1 gap") &&
                 Contains("may be stale") && Contains("ran build ID 74727565") && Contains("/bin/a has 66616b65") &&
                 Contains("--sysroot") && !Contains("main"));
  CHECK_THAT(printed_by([&](Writer& out) {
               write_report_json({"", profile, {}, {}, {}}, {}, out);
             }),
             Contains(R"("symbol":null)") && Contains(R"("reason": "build_id_differs")") &&
                 Contains(R"("build_id": "74727565")") && Contains(R"("host_build_id": "66616b65")"));
}

TEST_CASE("a hidden kernel is counted but unnamed, with one message that names the setting") {
  test::FakeInput input{
      {at(1, 10, 10, sample_at(CpuMode::kernel, 0xc0000110)), at(2, 10, 10, sample_at(CpuMode::kernel, 0xc0000210))},
      "00000000 T entry\n00000000 T copy\n"};
  const auto profile = build_profile(input, {});
  CHECK_THAT(printed_by([&](Writer& out) { write_report_text(profile, view_of_all(), out); }),
             Contains("2 samples in [kernel.kallsyms]") && !Contains("copy") && !Contains("kptr_restrict"));
  CHECK_THAT(join(report_caveats(profile), "\n"), !Contains("kptr_restrict"));
  REQUIRE(input_warnings(input).size() == 1);
  CHECK_THAT(input_warnings(input)[0], Contains("kernel.kptr_restrict"));
  const auto ranked = ranked_caveats({"", profile, {}, {}, ranked_input_warnings(input)}, profile.counters);
  REQUIRE(ranked.size() == 1);
  CHECK_THAT(ranked[0].text, Contains("100.00% self") && Contains("kernel.kptr_restrict"));
}

TEST_CASE("a tree indents only where it forks") {
  const auto profile = test::profile_of_stacks({{"abcd", 5}, {"abce", 2}, {"ab", 1}, {"af", 2}});
  ReportView view;
  view.callees = true;
  CHECK_THAT(printed_by([&](Writer& out) { write_report_text(profile, view, out); }),
             Catch::EndsWith("  total  samples    self  function\n"
                             "100.00%       10          +- app [thread]\n"
                             "100.00%       10             a\n"
                             " 80.00%        8  10.00%     +- b\n"
                             " 70.00%        7             |  c\n"
                             " 50.00%        5  50.00%     |  +- d\n"
                             " 20.00%        2  20.00%     |  +- e\n"
                             " 20.00%        2  20.00%     +- f\n"));
}

TEST_CASE("a cut stack is marked in every form, and told by its file") {
  const Bytes registers(16 * 8, 0);
  Sample shed = sample_at(CpuMode::user, 0x1000);
  shed.user = UserState{WordSize::bits32, 0xffff, registers, {}, true};
  test::FakeInput input{
      {at(1, 10, 10, ThreadNamed{"x"}), at(1, 10, 10, test::file_map(0, 0x2000, "/bin/x", 5)), at(2, 10, 10, shed)}};
  const Report report{"", build_profile(input, {}), {}, {}, {}};
  const Profile& profile = report.profile;
  CHECK(printed_by([&](Writer& out) { write_folded(profile, profile.counters.at(0), out); }) ==
        "x;[cut: stack_shed];[x] 1\n");
  ReportView trees = view_of_all();
  trees.callers = true;
  for (const ReportView& view : {view_of_all(), trees}) {
    CHECK_THAT(
        printed_by([&](Writer& out) { write_report_text(profile, view, out); }),
        Contains("  [cut: stack_shed]\n") && Contains("1 stack in /bin/x [cut: stack_shed]") && Contains("--memory"));
  }
  CHECK_THAT(printed_by([&](Writer& out) { write_report_json(report, {}, out); }),
             Contains(R"("frames":["[cut: stack_shed]","[x]"])") && Contains(R"("cut": 1,)") &&
                 Contains(R"("reach_entry": 0,)") && Contains(R"("reason": "stack_shed")"));
  CHECK_THAT(report_page(report), Contains(R"(["[cut: stack_shed]","cut",""])") && Contains("1 stack in /bin/x"));
}

TEST_CASE("samples that are spread thin are shown by the caller that they share") {
  const auto profile = test::profile_of_stacks({{"abc", 50}, {"aec", 10}, {"aed", 10}, {"aef", 10}, {"a", 20}});
  const Overview overview{profile, profile.counters.at(0), false, 1};
  const auto paths = [&](std::size_t most) {
    std::string text;
    for (const PathRow& row : overview.paths(most)) {
      for (const auto function : row.functions) text += profile.functions[function].label;
      text += (row.is_rest ? " rest " : " ") + std::to_string(row.weight.samples) + ", ";
    }
    return text;
  };
  CHECK(paths(5) == "cba 50, a rest 20, cea 10, dea 10, fea 10, ");
  CHECK(paths(3) == "cba 50, ea 30, a rest 20, ");
}

TEST_CASE("a folded comparison has both counts on each line") {
  const Report before{"old", test::profile_of_stacks({{"ab", 3}, {"ac", 1}}), {}, {}, {}};
  const Report after{"new", test::profile_of_stacks({{"ad", 2}, {"ab", 6}}), {}, {}, {}};
  const Comparison comparison{before, after, diff_profiles(before.profile, after.profile)};
  CHECK(printed_by([&](Writer& out) { write_diff_folded(comparison, out); }) ==
        "app;a;b 3 6\napp;a;c 1 0\napp;a;d 0 2\n");
  CHECK_THAT(printed_by([&](Writer& out) { write_diff_text(comparison, {}, out); }),
             Contains("Before: 4 samples") && Contains("25.00%   0.00%  -25.00%") && !Contains("75.00%"));
}

TEST_CASE("time off the CPU is shown as time, and folded as microseconds") {
  test::FakeInput input{{at(1, 10, 10, ThreadNamed{"app"}), at(1'000'000, 10, 10, test::leaving_at(0xc0000100)),
                         at(3'500'000, 10, 10, ThreadResumed{})}};
  const auto profile = build_profile(input, {});
  CHECK(printed_by([&](Writer& out) { write_folded(profile, profile.counters.at(0), out); }) == "app;copy 2500\n");
  CHECK_THAT(printed_by([&](Writer& out) { write_report_text(profile, {}, out); }),
             Contains("0.002500 s off the CPU in 1 wait") && Contains("100.00%  0.002500   10  app"));
  CHECK_THAT(printed_by([&](Writer& out) {
               write_report_json({"", profile, {}, {}, {}}, {}, out);
             }),
             Contains(R"("time_ns": 2500000)") && Contains(R"("total_ns":2500000)"));
}

}  // namespace
}  // namespace sonde
