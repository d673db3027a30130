#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "host/formats/trace_dat/compression.hpp"
#include "host/formats/trace_dat/tracing_data.hpp"

namespace sonde {

// Where one CPU's pages of one buffer lie in a trace.dat.
struct DatStream {
  std::optional<std::uint32_t> cpu;  // Unknown if the table that tells it was cut off.
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

struct DatBuffer {
  std::string name;
  std::string clock;
  std::uint32_t page_size = 0;
  DatCompression compression = DatCompression::none;
  std::vector<DatStream> streams;
};

// The loss counters of per_cpu/cpuN/stats.
struct DatCpuStats {
  std::uint64_t overrun = 0;
  std::uint64_t commit_overrun = 0;
  std::uint64_t dropped = 0;
};

// Turns the pages' timestamps into the times that the recording asks for.
struct DatClock {
  std::uint64_t to_ns(std::uint64_t stamp) const;

  std::uint32_t multiplier = 0;  // With `shift`, the length of a cycle; 0 if the stamps need no scaling.
  std::uint32_t shift = 0;
  std::uint64_t offset_ns = 0;  // Modulo 2^64, so it may be negative.
};

// The options that mean the same in both versions of the file.
class DatOptions {
 public:
  void add(std::uint16_t id, std::string_view data, std::endian order, Device& device, ReadStatus& status);

  DatClock clock;
  bool names_clock = false;
  std::map<std::pair<std::string, std::uint32_t>, DatCpuStats> stats;  // By buffer and CPU.

 private:
  void add_stats(std::string_view text);

  std::string stats_buffer_;
};

// "mono", from the list in tracefs's trace_clock.
std::string selected_clock(std::string_view list);

// All of a trace.dat but its pages. A reader of either version fills it in.
struct DatLayout {
  void mark_cut(std::string_view reason) {
    if (status.complete) status.cut_reason = reason;
    status.complete = false;
  }

  ByteSource& source;
  TracingData& tracing;
  Device& device;
  ReadStatus& status;
  DatOptions options{};
  std::vector<DatBuffer> buffers{};
  bool has_latency_text = false;
};

constexpr std::uint16_t dat_option_done = 0;
constexpr std::uint16_t dat_option_buffer = 3;
constexpr std::uint32_t most_dat_cpus = 8192;  // The kernel's own limit.
constexpr std::size_t most_dat_buffers = 256;
constexpr bool is_dat_page_size(std::uint32_t size) { return size >= 64 && size <= 1U << 24; }

// `in` stands after the preamble.
void read_dat_v6(SourceCursor& in, DatLayout& layout);
void read_dat_v7(SourceCursor& in, DatLayout& layout);

}  // namespace sonde
