#pragma once

#include <array>
#include <optional>

#include "host/decode/perf/data_source.hpp"
#include "host/pass/weights.hpp"

namespace sonde {

// Each load is a HITM or is at one of the load levels, and each store is at one of the store levels.
enum class AccessCount : std::uint8_t {
  records,
  hitm,
  local_hitm,
  remote_hitm,
  peer,
  local_peer,
  remote_peer,
  loads,
  stores,
  locked,
  load_l1,
  load_fill_buffer,
  load_l2,
  load_llc,
  load_remote_cache,
  load_local_ram,
  load_remote_ram,
  load_other,
  load_unknown,
  store_l1_hit,
  store_l1_miss,
  store_other,
  store_unknown,
};

// In the enum's order. Stable, for JSON and --sort.
constexpr auto access_count_names = std::to_array<std::string_view>({"records",
                                                                     "hitm",
                                                                     "local_hitm",
                                                                     "remote_hitm",
                                                                     "peer",
                                                                     "local_peer",
                                                                     "remote_peer",
                                                                     "loads",
                                                                     "stores",
                                                                     "locked",
                                                                     "load_l1",
                                                                     "load_fill_buffer",
                                                                     "load_l2",
                                                                     "load_llc",
                                                                     "load_remote_cache",
                                                                     "load_local_ram",
                                                                     "load_remote_ram",
                                                                     "load_other",
                                                                     "load_unknown",
                                                                     "store_l1_hit",
                                                                     "store_l1_miss",
                                                                     "store_other",
                                                                     "store_unknown"});
static_assert(access_count_names.size() == static_cast<std::size_t>(AccessCount::store_unknown) + 1);

struct MeanWeight {
  // 0 is what a PMU gives where it measured nothing.
  void add(std::uint64_t weight);
  // Rounded down.
  std::optional<std::uint64_t> value() const { return count != 0 ? std::optional{sum / count} : std::nullopt; }

  std::uint64_t sum = 0;
  std::uint64_t count = 0;
};

// Whether this is a load that another core's cache had to serve.
constexpr bool is_contended(const DataSource& source) {
  return source.operation == MemoryOperation::load && (source.hitm || source.peer);
}

struct AccessCounts {
  // A load or a store.
  void add(const DataSource& source, std::uint64_t weight, std::uint64_t period);

  std::uint64_t operator[](AccessCount which) const { return values[static_cast<std::size_t>(which)]; }
  std::uint64_t& operator[](AccessCount which) { return values[static_cast<std::size_t>(which)]; }

  std::array<std::uint64_t, access_count_names.size()> values{};
  std::uint64_t contended = 0;  // Loads that were a HITM, from a peer, or both.
  PeriodSum hitm_periods;       // Shares are of these.
  PeriodSum peer_periods;
  MeanWeight load_weight;
  MeanWeight contended_weight;
};

}  // namespace sonde
