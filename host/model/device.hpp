#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/abi/stream.hpp"
#include "common/abi/target.hpp"

namespace sonde {

// An ELF file that the kernel supplies and no disk holds, such as the vdso. Its maps carry its build ID.
struct CodeImage {
  Bytes build_id;
  Bytes bytes;
};

// Lines of a JIT compiler's /tmp/perf-PID.map, for the process that took that pid between the two times.
struct JitLines {
  std::int32_t pid = 0;
  std::uint64_t from_ns = 0;
  std::uint64_t until_ns = 0;
  std::string text;
};

// As in perf_event_attr.
struct CounterCode {
  std::uint32_t type = 0;
  std::uint64_t config = 0;
};

// The recorder, as far as its file tells. Empty text is unknown.
struct Device {
  std::string arch;  // As `uname -m` prints it.
  std::optional<WordSize> word_size;
  std::endian byte_order = std::endian::little;
  std::optional<std::uint32_t> page_size;
  std::optional<std::uint32_t> cpus;
  std::optional<std::uint32_t> cache_line_size{};
  std::string hostname;
  std::string kernel_release;
  std::string recorder;  // The program that made the file, with its version.
  std::string clock;
  std::optional<std::int64_t> wall_offset_ns;  // Added to a record's time, gives Unix time.
  std::vector<std::string> buffers;            // ftrace buffers by name; "" is the top-level one.
  std::vector<std::string> counters;           // What was sampled: "cycles", "cpu-clock", "sched:sched_switch".
  std::vector<CodeImage> images;
  std::vector<CounterCode> counter_codes{};  // One for each of `counters`.
  bool masks_stacks = false;                 // Stack copies hold only the words that unwinding can need.
  bool hides_recorder = false;               // Nothing was recorded while sonded, or the server that carried it, ran.
  std::vector<StreamType> streams{};         // Those beyond the standard ones.
  std::vector<JitLines> jit_lines{};         // In the order in which they were written.
};

constexpr std::uint32_t smallest_cache_line = 8;
constexpr std::uint32_t largest_cache_line = 4096;

// The size of the device's cache lines.
struct LineSize {
  enum class Origin : std::uint8_t { recording, option, assumed };

  std::uint32_t bytes = 0;
  Origin origin = Origin::assumed;
};

std::string_view name_of(LineSize::Origin origin);

// `option` is a power of two within those bounds.
LineSize choose_line_size(const Device& device, std::optional<std::uint32_t> option);

// A question from the host and the device's answer. The four times are in the order in which they were read.
struct ClockTrip {
  std::uint64_t asked_ns = 0;
  std::uint64_t heard_ns = 0;  // These two are on the recording's clock.
  std::uint64_t answered_ns = 0;
  std::uint64_t returned_ns = 0;
};

// What a recording knows of its clock against those of the hosts that received it.
struct ClockLog {
  // One boot of one host.
  struct Host {
    std::string clock;
    std::int64_t wall_offset_ns = 0;  // Added to a time on that clock, gives the host's Unix time.
    std::vector<ClockTrip> trips;     // At least one. Each begins after the one before has ended, on both clocks.
  };

  std::vector<Host> hosts;
  std::uint64_t first_ns = UINT64_MAX;  // The span of its events and samples, on the recording's clock.
  std::uint64_t last_ns = 0;
};

}  // namespace sonde
