#include "host/formats/merge.hpp"

#include <algorithm>
#include <tuple>

#include <catch2/catch.hpp>
#include <rapidcheck.h>

namespace sonde {
namespace {

using MergeTimes = std::vector<std::uint64_t>;

// Its records carry its label as their tid.
class ListedRun final : public Run {
 public:
  ListedRun(MergeTimes times, std::optional<std::uint32_t> cpu, std::int32_t label) : times_{std::move(times)} {
    record_.cpu = cpu;
    record_.tid = label;
  }
  const Record* next() override {
    if (reads++ == times_.size()) return nullptr;
    record_.time_ns = times_[reads - 1];
    return &record_;
  }
  std::size_t reads = 0;

 private:
  MergeTimes times_;
  Record record_;
};

const ListedRun& add_listed(Merge& merge, const MergeTimes& times, std::optional<std::uint32_t> cpu = 0,
                            std::int32_t label = 0) {
  auto run = std::make_unique<ListedRun>(times, cpu, label);
  const auto& added = *run;
  merge.add(std::move(run), times.empty() ? 0 : times.front());
  return added;
}

MergeTimes merged_times(Merge& merge, std::uint64_t limit_ns = UINT64_MAX) {
  MergeTimes times;
  while (const Record* record = merge.next(limit_ns)) times.push_back(record->time_ns);
  return times;
}

TEST_CASE("a merge is a sort by time, then CPU, then the order of adding") {
  CHECK(rc::check([](std::vector<std::vector<std::uint8_t>> runs) {
    using Place = std::tuple<std::uint64_t, std::optional<std::uint32_t>, std::int32_t>;
    std::vector<Place> expected;
    Merge merge;
    for (std::int32_t label = 0; !runs.empty(); ++label, runs.pop_back()) {
      const auto cpu = label % 4 == 3 ? std::nullopt : std::optional{static_cast<std::uint32_t>(2 - label % 4)};
      MergeTimes times;
      // Far enough apart that a difference would not fit an int.
      for (const std::uint64_t value : runs.back()) times.push_back(value % 16 * 3'000'000'000);
      std::ranges::sort(times);
      for (const auto time_ns : times) expected.emplace_back(time_ns, cpu, label);
      add_listed(merge, times, cpu, label);
    }
    std::ranges::sort(expected);
    std::vector<Place> merged;
    while (const Record* record = merge.next()) merged.emplace_back(record->time_ns, record->cpu, record->tid.value());
    RC_ASSERT((merged == expected));
  }));
}

TEST_CASE("a merge stops at its limit, and leaves later runs unread") {
  Merge merge;
  add_listed(merge, {10, 20, 40});
  const auto& later = add_listed(merge, {21, 50});
  CHECK(merged_times(merge, 20) == MergeTimes{10, 20});
  CHECK(later.reads == 0);
  CHECK(merge.next()->time_ns == 21);
  add_listed(merge, {5, 45});
  CHECK(merged_times(merge) == MergeTimes{5, 40, 45, 50});
}

}  // namespace
}  // namespace sonde
