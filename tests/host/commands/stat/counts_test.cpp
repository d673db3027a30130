#include "host/commands/stat/counts.hpp"

#include <catch2/catch.hpp>

#include "common/base/error.hpp"

namespace sonde {
namespace {

ResolvedCounter counter_on(const std::string& pmu, const std::string& event, bool shared = false) {
  ResolvedCounter counter;
  counter.choice.name = pmu + "/" + event + "/";
  counter.choice.shared = shared;
  counter.event = event;
  counter.pmu = pmu;
  return counter;
}

wire::Counts counts_of(std::vector<wire::CounterReading> readings) { return {0, false, std::move(readings), {}}; }

CountTable since_zero(const std::vector<ResolvedCounter>& counters, const wire::Counts& later, bool per_cpu = false) {
  auto zeros = later;
  for (auto& reading : zeros.readings) reading = {reading.counter, reading.cpu};
  return count_table(counters, zeros, later, per_cpu);
}

TEST_CASE("each CPU's count is scaled by its own share of the time, within the interval") {
  const auto earlier = counts_of({{0, 0, 1000, 500, 500}, {0, 1, 7, 500, 10}});
  const auto later = counts_of({{0, 0, 1010, 600, 525}, {0, 1, 307, 600, 110}});
  const auto rows = count_table({counter_on("cpu", "misses")}, earlier, later, false).rows;
  REQUIRE(rows.size() == 1);
  CHECK(rows[0].value == 10 * 4 + 300);
  CHECK(rows[0].count == 310);
  CHECK(rows[0].is_scaled());
}

TEST_CASE("a counter that never got onto its PMU is unknown, but one whose thread slept is zero") {
  const auto later = counts_of({{0, 0, 5, 100, 100}, {0, 1, 0, 100, 0}, {1, std::nullopt, 0, 0, 0}});
  const auto rows = since_zero({counter_on("cpu", "a"), counter_on("cpu", "b")}, later).rows;
  CHECK_FALSE(rows.at(0).value);
  CHECK(rows.at(1).value == 0);
}

TEST_CASE("boxes share a row, but kinds of core and repeats do not") {
  std::vector counters{counter_on("imc_0", "reads", true), counter_on("imc_1", "reads", true),
                       counter_on("big", "cycles"),        counter_on("little", "cycles"),
                       counter_on("imc_0", "reads", true), counter_on("imc_1", "reads", true)};
  counters[0].scale = counters[1].scale = "6.25e-2";
  wire::Counts later;
  for (std::uint32_t i = 0; i < counters.size(); ++i) later.readings.push_back({i, 0, std::uint64_t{16} << i, 1, 1});
  std::vector<std::pair<std::string, double>> rows;
  for (const auto& row : since_zero(counters, later).rows) rows.emplace_back(row.name, row.value.value_or(-1));
  CHECK(rows == decltype(rows){{"reads", 3}, {"big/cycles/", 64}, {"little/cycles/", 128}, {"reads", 768}});
  CHECK(since_zero(counters, later, true).rows.size() == 6);
}

TEST_CASE("units of different kinds are not summed, though their events have one name") {
  std::vector<ResolvedCounter> counters;
  wire::Counts later;
  for (const auto* pmu : {"uncore_imc_0", "uncore_imc_1", "uncore_qpi_0", "uncore_qpi_1", "uncore_qpi_2"}) {
    later.readings.push_back({static_cast<std::uint32_t>(counters.size()), 0, 10, 1, 1});
    counters.push_back(counter_on(pmu, "clockticks", true));
  }
  const auto rows = since_zero(counters, later).rows;
  REQUIRE(rows.size() == 2);
  CHECK(rows[0].name == "uncore_imc/clockticks/");
  CHECK(rows[1].value == 30);
}

TEST_CASE("readings of other counters are refused") {
  const std::vector counters{counter_on("cpu", "a")};
  CHECK_THROWS_AS(since_zero(counters, counts_of({{1, 0}})), SetupError);
  CHECK_THROWS_AS(count_table(counters, counts_of({{0, 0}}), counts_of({{0, 1}}), false), SetupError);
}

}  // namespace
}  // namespace sonde
