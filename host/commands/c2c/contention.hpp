#pragma once

#include <set>
#include <string>
#include <vector>

#include "host/code/symbols/code_name.hpp"
#include "host/code/symbols/symbolizer.hpp"
#include "host/commands/c2c/access_counts.hpp"
#include "host/commands/c2c/data_places.hpp"
#include "host/model/device.hpp"
#include "host/pass/loss_tally.hpp"

// The cache lines that cores took from each other, and who touched what in them.
namespace sonde {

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
  using SizeOrigin = LineSize::Origin;
  // Samples that are no memory samples, each under its first reason.
  struct Skips {
    std::uint64_t no_address = 0;
    std::uint64_t no_source = 0;
    std::uint64_t not_load_or_store = 0;
  };

  std::uint64_t memory_samples() const { return totals[AccessCount::records]; }
  // Whether finding no contention says anything.
  bool can_show_contention() const { return loads_with_snoop != 0; }

  std::uint32_t line_size = 0;
  SizeOrigin line_size_origin = SizeOrigin::assumed;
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
