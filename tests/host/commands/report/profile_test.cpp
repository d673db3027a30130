#include <catch2/catch.hpp>
#include <fmt/core.h>

#include "host/commands/report/call_tree.hpp"
#include "host/commands/report/diff.hpp"
#include "tests/host/commands/report/kernel_stacks.hpp"

namespace sonde {
namespace {

using Lines = std::vector<std::string>;

Profile profile_of(const SampleFilter& filter) {
  using test::at;
  using test::sample_at;
  auto fault = sample_at(CpuMode::kernel, 0xc0000000);
  fault.counter = 1;
  test::FakeInput input{{
      at(1, 10, 10, ThreadNamed{"dd"}),
      at(1, 10, 11, ThreadNamed{"dd"}),
      at(1, 10, 10, test::file_map(0x1000, 0x2000, "/bin/dd", 5)),
      at(2, 10, 10, sample_at(CpuMode::user, 0x1100)),
      at(3, 10, 10, sample_at(CpuMode::kernel, 0xc0000100)),
      at(4, 10, 11, sample_at(CpuMode::kernel, 0xc0000180)),
      at(5, 0, 0, sample_at(CpuMode::kernel, 0xc0000200)),
      {6, 1, 10, 10, fault},
      at(7, 10, 10, ThreadNamed{"ls", true}),
      at(8, 10, 10, sample_at(CpuMode::user, 0x1100)),
  }};
  return build_profile(input, {{}, filter});
}

Lines row_lines(const Profile& profile) {
  Lines lines;
  for (const SelfRow& row : profile.counters.at(0).rows) {
    const Function& function = profile.functions[row.function];
    lines.push_back(fmt::format("{} {} {} {}", row.weight.samples, profile.comm_of(row.threads),
                                function.file.value_or("-"),
                                function.reason ? describe(*function.reason).name : function.label));
  }
  return lines;
}

// Each node as its depth, name, total and self.
Lines tree_lines(const Profile& profile, const TreeOptions& options) {
  Lines lines;
  for (const TreeNode& node : call_tree(profile, profile.counters.at(0), options)) {
    lines.push_back(fmt::format("{} {} {} {}", node.depth,
                                node.function ? profile.functions[*node.function].label : "app", node.total.amount,
                                node.self.amount));
  }
  return lines;
}

TEST_CASE("samples are counted for each counter, by the maps of their own time") {
  const auto profile = profile_of({});
  REQUIRE(profile.counters.size() == 2);
  CHECK(profile.counters[0].weight.samples == 5);
  CHECK(row_lines(profile) == Lines{"2 dd [kernel.kallsyms] copy", "1 <idle> [kernel.kallsyms] idle",
                                    "1 dd /bin/dd no_build_id", "1 ls - no_map"});
  CHECK(profile.counters[1].name == "page-faults");
  CHECK(profile.shortfalls.unknown.size() == 2);
}

TEST_CASE("a profile can be of one process, thread, name, counter, CPU, function or time") {
  const auto samples = [](auto set) {
    SampleFilter filter;
    set(filter);
    return profile_of(filter).counters.at(0).weight.samples;
  };
  CHECK(samples([](SampleFilter& filter) { filter.pid = 10; }) == 4);
  CHECK(samples([](SampleFilter& filter) { filter.pid = 11; }) == 1);
  CHECK(samples([](SampleFilter& filter) { filter.comm = "dd"; }) == 3);
  CHECK(samples([](SampleFilter& filter) { filter.counter = "page-faults"; }) == 1);
  CHECK(samples([](SampleFilter& filter) { filter.cpu = 1; }) == 1);
  CHECK(samples([](SampleFilter& filter) { filter.symbol = "copy"; }) == 2);
  CHECK(samples([](SampleFilter& filter) { filter.from_ns = 3, filter.to_ns = 5; }) == 3);
}

TEST_CASE("a function's total counts a recursive stack once") {
  const auto profile = test::profile_of_stacks({{"abbbc", 3}, {"abcb", 2}, {"ac", 1}});
  Lines lines;
  for (const FunctionRow& row : profile.counters.at(0).functions) {
    lines.push_back(fmt::format("{} {} {}", profile.functions[row.function].label, row.total.amount, row.self.amount));
  }
  CHECK(lines == Lines{"a 6 0", "c 6 4", "b 5 2"});
  CHECK(profile.paths.size() == 3);
}

TEST_CASE("unknown code counts once a sample, in whatever frames it is") {
  const auto profile = test::profile_of_stacks({{"z", 1}, {"zaza", 4}, {"a", 2}});
  REQUIRE(profile.shortfalls.unknown.size() == 1);
  CHECK(profile.shortfalls.unknown[0].stacks.samples == 5);
  CHECK(profile.shortfalls.unknown[0].innermost.samples == 1);
}

TEST_CASE("trees lead to callees or callers, from everything or from one function") {
  const auto profile = test::profile_of_stacks({{"abbc", 4}, {"adb", 2}, {"ac", 1}});
  using enum TreeDirection;
  CHECK(tree_lines(profile, {callees, {}, 2}) ==
        Lines{"0 app 7 0", "1 a 7 0", "2 b 4 0", "3 b 4 0", "4 c 4 4", "2 d 2 0", "3 b 2 2"});
  CHECK(tree_lines(profile, {callers, {}, 3}) == Lines{"0 c 5 5", "1 b 4 4", "2 b 4 4", "3 a 4 4", "4 app 4 4"});
  CHECK(tree_lines(profile, {callees, "b", 0}) == Lines{"0 b 6 2", "1 b 4 0", "2 c 4 4"});
  CHECK(tree_lines(profile, {callers, "b", 0}) ==
        Lines{"0 b 6 2", "1 b 4 0", "2 a 4 0", "3 app 4 0", "1 d 2 2", "2 a 2 2", "3 app 2 2"});
}

TEST_CASE("a comparison is of shares, with the largest change first") {
  const auto before = test::profile_of_stacks({{"ab", 6}, {"ac", 3}, {"ad", 1}});
  const auto after = test::profile_of_stacks({{"ab", 10}, {"aec", 70}, {"ae", 20}});
  const auto diffs = diff_profiles(before, after);
  Lines lines;
  for (const SymbolChange& change : diffs.at(0).changes) {
    lines.push_back(fmt::format("{} {}>{} {}>{}", change.label, change.before.self / 10'000, change.after.self / 10'000,
                                change.before.total / 10'000, change.after.total / 10'000));
  }
  CHECK(lines == Lines{"b 60>10 60>10", "c 30>70 30>70", "e 0>20 0>90", "d 10>0 10>0", "a 0>0 100>100"});
}

TEST_CASE("shares hold for the largest amounts") {
  CHECK(share_of(UINT64_MAX, UINT64_MAX) == whole_share);
  CHECK(share_of(std::uint64_t{1} << 61, std::uint64_t{1} << 63) == whole_share / 4);
  CHECK(least_amount(whole_share, UINT64_MAX) == UINT64_MAX);
  CHECK(least_amount(whole_share / 200, 1001) == 6);
}

}  // namespace
}  // namespace sonde
