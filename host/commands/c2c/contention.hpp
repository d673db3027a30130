#pragma once

#include <array>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "host/code/symbols/code_name.hpp"
#include "host/code/symbols/symbolizer.hpp"
#include "host/commands/c2c/data_places.hpp"
#include "host/decode/perf/data_source.hpp"
#include "host/model/device.hpp"
#include "host/pass/loss_tally.hpp"
#include "host/pass/weights.hpp"

// The cache lines that cores took from each other, and who touched what in them.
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

struct AccessingThread {
  std::optional<std::int32_t> pid;
  std::optional<std::int32_t> tid;
  std::optional<std::uint32_t> cpu;  // Only where the ID does not tell the thread: every CPU has an idle thread 0.
  friend auto operator<=>(const AccessingThread&, const AccessingThread&) = default;
};

struct AccessingCode {
  std::optional<TargetAddress> address;
  std::optional<std::string> file;
  std::optional<std::string> symbol;
  std::uint64_t symbol_offset = 0;
  std::optional<UnknownReason> reason;  // Why there is no symbol.
  bool unverified = false;
  std::optional<std::string> source_file;
  std::optional<std::uint32_t> source_line;
  std::optional<std::string> data_type;  // What the instruction touches, if DWARF tells.
  std::optional<std::string> member;
};

// What one instruction of one thread did at one offset.
struct LineDetail {
  std::uint32_t offset = 0;
  AccessingThread thread;
  std::optional<std::string> comm;  // At its last sample.
  CodeLocation location;            // Refers to the machine.
  AccessingCode code;
  AccessCounts counts;
  std::set<std::uint32_t> cpus;
};

// The evidence for true and for false sharing. Every contended load of a line with several threads is on one side.
struct Sharing {
  enum class Verdict : std::uint8_t { none, unknown, false_sharing, true_sharing, mixed };

  Verdict verdict = Verdict::none;
  std::size_t threads = 0;
  bool writes_seen = false;
  std::uint64_t true_loads = 0;
  std::uint64_t false_loads = 0;
  std::vector<std::uint32_t> true_offsets;     // Used by several threads, and written if any offset was seen to be.
  std::vector<std::uint32_t> own_offsets;      // Used by one thread.
  std::vector<std::uint32_t> read_offsets;     // Only read, by several threads.
  std::vector<std::uint32_t> written_offsets;  // Whoever uses them.
  // The least distance between offsets that different threads use. Samples do not tell an access's width, and a
  // wider one would overlap.
  std::optional<std::uint32_t> least_gap;
};

struct CacheLine {
  struct Alias {
    std::optional<std::int32_t> pid;  // Nothing for the kernel's memory.
    TargetAddress address{};
    friend auto operator<=>(const Alias&, const Alias&) = default;
  };

  TargetAddress address{};  // In its first sample.
  std::set<Alias> aliases;  // Where each process sees it.
  MemoryKind kind = MemoryKind::unknown;
  std::optional<std::string> path;           // Of its map.
  std::optional<std::uint64_t> file_offset;  // For shared memory.
  AccessCounts counts;
  std::set<std::uint32_t> cpus;
  std::vector<LineDetail> details;
  Sharing sharing;
};

struct Contention {
  // Samples that are no memory samples, each under its first reason.
  struct Skips {
    std::uint64_t no_address = 0;
    std::uint64_t no_source = 0;
    std::uint64_t not_load_or_store = 0;
  };

  std::uint64_t memory_samples() const { return totals[AccessCount::records]; }
  // Whether finding no contention says anything.
  bool can_show_contention() const { return loads_with_snoop != 0; }

  LineSize line_size;
  std::uint64_t samples = 0;
  Skips skipped;
  AccessCounts totals;
  std::uint64_t loads_with_snoop = 0;  // Those that tell whether another core held the line.
  std::vector<CacheLine> lines;        // Lines and details come in the order of their first samples.
  LossTally losses;
  std::vector<std::string> warnings;  // The symbolizer's.
};

Sharing judge_sharing(const std::vector<LineDetail>& details);

// A column to order both tables by. Amounts go largest first; addresses, IDs and names smallest first.
struct ContentionOrder {
  enum class By : std::uint8_t { share, count, weight, contended_weight, cpus, address, thread, code, symbol };

  // Ties go by the periods of HITM, then of peer loads, then by address or by offset, thread and code. So do the lines
  // where the column is one that only details have.
  bool operator()(const CacheLine& left, const CacheLine& right) const;
  bool operator()(const LineDetail& left, const LineDetail& right) const;

  By by = By::share;
  AccessCount count = AccessCount::hitm;
};

struct NamedContentionOrder {
  std::string_view name;
  ContentionOrder order;
};
std::vector<NamedContentionOrder> contention_orders();

// What still ties keeps its place.
void sort_contention(Contention& contention, const ContentionOrder& order);

}  // namespace sonde
