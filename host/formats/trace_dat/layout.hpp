#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/bytes.hpp"
#include "host/formats/byte_source.hpp"
#include "host/formats/trace_dat/tracing_data.hpp"

// Where things lie in a trace.dat, and what its options say.
namespace sonde {

enum class DatCompression : std::uint8_t { none, zstd, zlib };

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

// From trace-cmd.dat.v7(5).
enum class DatOption : std::uint16_t {
  done = 0,
  date = 1,
  cpu_stats = 2,
  buffer = 3,
  trace_clock = 4,
  uname = 5,
  hook = 6,
  offset = 7,
  cpu_count = 8,
  version = 9,
  process_maps = 10,
  trace_id = 11,
  time_shift = 12,
  guest = 13,
  tsc_to_ns = 14,
  latency_text = 22,
};

// The options that mean the same in both versions of the file.
class DatOptions {
 public:
  void add(DatOption id, std::string_view data, std::endian order, Device& device, ReadStatus& status);

  DatClock clock;
  bool names_clock = false;
  std::map<std::pair<std::string, std::uint32_t>, DatCpuStats> stats;  // By buffer and CPU.

 private:
  void add_stats(std::string_view text);

  std::string stats_buffer_;
};

// All of a trace.dat but its pages. A reader of either version fills it in.
struct DatLayout {
  ByteSource& source;
  TracingData& tracing;
  Device& device;
  ReadStatus& status;
  DatOptions options{};
  std::vector<DatBuffer> buffers{};
  bool has_latency_text = false;
};

constexpr std::size_t most_dat_buffers = 256;
constexpr bool is_dat_page_size(std::uint32_t size) { return size >= 64 && size <= 1U << 24; }

// `in` stands after the preamble.
void read_dat_v6(SourceCursor& in, DatLayout& layout);
void read_dat_v7(SourceCursor& in, DatLayout& layout);

// Reads two sizes and the compressed bytes that follow, and unpacks those into `into`. False if they are damaged or
// would exceed `limit`; `in.ok()` then tells whether their end was found.
bool read_compressed_block(SourceCursor& in, DatCompression compression, std::uint64_t limit, Bytes& into);

}  // namespace sonde
