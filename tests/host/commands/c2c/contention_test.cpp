#include "host/commands/c2c/contention.hpp"

#include <catch2/catch.hpp>
#include <rapidcheck.h>

namespace sonde::test {
namespace {

// Few, so that ties are common. Their differences wrap in 32 bits or in 64, signed or not.
std::uint64_t awkward_amount() {
  static const std::vector<std::uint64_t> amounts{
      0, 1, 13, 1475, 0x7fff'ffff, 0x8000'0001, 0x1'0000'0000, 0x1'0000'000d, 0x8000'0000'0000'0001, UINT64_MAX};
  return amounts[*rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, amounts.size()))];
}

template <class Row>
Row row_with_amounts(const ContentionOrder& order) {
  Row row;
  for (const auto count : {order.count, AccessCount::hitm, AccessCount::peer}) row.counts[count] = awkward_amount();
  row.counts.hitm_periods = {awkward_amount() % 2, awkward_amount()};
  row.counts.peer_periods = {0, awkward_amount()};
  row.counts.load_weight = {awkward_amount(), awkward_amount() % 3};
  row.counts.contended_weight = {awkward_amount(), awkward_amount() % 3};
  for (auto cpus = awkward_amount() % 3; cpus > 0; --cpus) row.cpus.insert(static_cast<std::uint32_t>(cpus));
  return row;
}

CacheLine any_cache_line(const ContentionOrder& order) {
  auto line = row_with_amounts<CacheLine>(order);
  line.address = TargetAddress{awkward_amount()};
  return line;
}

LineDetail any_line_detail(const ContentionOrder& order) {
  auto detail = row_with_amounts<LineDetail>(order);
  detail.offset = static_cast<std::uint32_t>(awkward_amount() % 3);
  if (const auto id = awkward_amount(); id != 0) detail.thread.tid = static_cast<std::int32_t>(id);
  if (const auto address = awkward_amount(); address != 0) detail.code.address = TargetAddress{address};
  if (const auto name = awkward_amount() % 3; name != 0) detail.code.symbol = std::to_string(name);
  return detail;
}

template <class Row>
void check_strict_weak_order(const ContentionOrder& less, Row (*any_row)(const ContentionOrder&)) {
  std::vector<Row> rows;
  while (rows.size() < 5) rows.push_back(any_row(less));
  // Rows that differ only in what comes late in the order.
  rows.push_back(any_row(less));
  rows.back().counts = rows.front().counts;
  rows.push_back(rows.front());

  std::array<std::array<bool, 7>, 7> before{};
  for (std::size_t i = 0; i < 49; ++i) before[i / 7][i % 7] = less(rows[i / 7], rows[i % 7]);
  for (std::size_t i = 0; i < 343; ++i) {
    const std::size_t a = i / 49;
    const std::size_t b = i / 7 % 7;
    const std::size_t c = i % 7;
    if (before[a][b] && before[b][a]) RC_FAIL("not asymmetric");
    if (before[a][b] && before[b][c] && !before[a][c]) RC_FAIL("not transitive");
    if (!before[a][b] && !before[b][c] && before[a][c]) RC_FAIL("ties are not transitive");
    const bool is_larger = rows[a].counts[less.count] > rows[b].counts[less.count];
    if (less.by == ContentionOrder::By::count && is_larger && !before[a][b]) RC_FAIL("the larger count is not first");
  }
}

TEST_CASE("every column orders both contention tables strictly and weakly") {
  for (const auto& named : contention_orders()) {
    CHECK(rc::check(std::string{named.name}, [&] {
      check_strict_weak_order(named.order, any_cache_line);
      check_strict_weak_order(named.order, any_line_detail);
    }));
  }
}

TEST_CASE("lines that tie in every key keep the order of their first samples") {
  Contention contention;
  for (std::uint64_t i = 0; i < 100; ++i) {
    CacheLine& line = contention.lines.emplace_back();
    line.counts.hitm_periods.add((i % 2) << 32);
    line.file_offset = i;
  }
  sort_contention(contention, {});
  for (std::size_t i = 0; i < 100; ++i) CHECK(contention.lines[i].file_offset == (i < 50 ? 2 * i + 1 : 2 * (i - 50)));
}

TEST_CASE("each driver's data source counts once, at its level") {
  using enum AccessCount;
  constexpr std::uint64_t load = 0x2;
  constexpr std::uint64_t hit = 0x40;
  constexpr std::uint64_t modified = 1 << 23;
  constexpr std::uint64_t remote = 1ULL << 37;
  const auto level = [](std::uint64_t number) { return number << 33; };
  const auto hops = [](std::uint64_t number) { return (number + 1) << 43; };
  const std::vector<std::pair<std::uint64_t, std::vector<AccessCount>>> cases{
      {load | hit | level(0xb) | remote | modified, {hitm, remote_hitm}},    // Skylake.
      {load | hit | level(0xb) | remote | 1ULL << 38, {load_remote_cache}},  // Forwarded.
      {load | hit | level(0xd) | remote, {load_remote_ram}},
      {load | hit | level(0x4), {load_llc}},
      {load | hit | level(0xe), {load_other}},
      {load | 0x20 | level(0x9), {load_other}},  // CXL, by number alone.
      {load | 0x20 | level(0x1), {load_l1}},
      {load | 0x20 | level(0xc), {load_fill_buffer}},
      {load | 0x20 | level(0x2) | 1ULL << 39, {load_l2, peer, local_peer}},  // Neoverse.
      {load | 0x20 | level(0xb) | remote | 1ULL << 39, {load_remote_cache, peer, remote_peer}},
      {load | hit | 0x400 | modified, {hitm, local_hitm}},                          // An L2.
      {load | hit | 0x800 | 0x8000 | modified, {hitm, local_hitm}},                 // Zen 3: L3 or remote cache.
      {load | hit | level(0x2) | remote | hops(0) | modified, {hitm, local_hitm}},  // POWER10: another core.
      {load | hit | level(0xb) | remote | hops(2) | modified, {hitm, remote_hitm}},
      {load | 0x80 | 0x800 | level(0x3), {load_unknown}},  // Missed the L3.
  };
  for (const auto& [bits, expected] : cases) {
    AccessCounts counts;
    counts.add(decode_data_source(bits), 0, 1);
    AccessCounts wanted;
    wanted[records] = wanted[loads] = 1;
    for (const auto count : expected) wanted[count] = 1;
    CAPTURE(bits);
    CHECK(counts.values == wanted.values);
  }
}

}  // namespace
}  // namespace sonde::test
