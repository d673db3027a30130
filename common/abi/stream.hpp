#pragma once

#include <cstdint>
#include <span>
#include <string>

// What a recording says about its streams. The numbers are part of the format.
namespace sonde {

// These are the kinds that every release knows. A source may declare any other number for a kind of its own.
enum class StreamKind : std::uint8_t {
  events = 1,   // ftrace events
  samples = 2,  // perf samples
  tasks = 3,    // mmap, comm, fork and exit records
  records = 4,  // perf records of any kind, where they share a ring
  frames = 5,   // frames of a recording
  stacks = 6,   // stack copies of samples that were kept
  resumes = 7,  // switch records, which tell when a thread ran again
};

// How the bytes of a block divide into records.
enum class StreamEncoding : std::uint8_t {
  none = 0,           // It has no blocks, and appears only in losses.
  trace_pages = 1,    // The pages of an ftrace ring.
  perf_records = 2,   // The records of a perf ring.
  timed_records = 3,  // Each is a time (8 bytes), a size (4) and that many bytes, in the device's byte order.
};

// How readily a stream is shed.
enum class StreamPriority : std::uint8_t {
  bulk = 1,   // First.
  state = 2,  // Other records cannot be understood without it, so bulk cannot crowd it out. A loss causes a new scan.
};

struct StreamType {
  StreamKind kind{};
  std::string name;   // In JSON and SQL: "tasks".
  std::string unit;   // What a count counts: "task record",
  std::string units;  // and its plural.
  StreamEncoding encoding{};
  StreamPriority priority = StreamPriority::bulk;

  friend bool operator==(const StreamType&, const StreamType&) = default;
  void serialize(auto& archive, std::uint32_t) { archive(kind, name, unit, units, encoding, priority); }
};

// The types of the kinds named above, which a recording need not declare.
std::span<const StreamType> standard_streams();
// The type of `kind` among `declared` or the standard ones. Any other kind gets a type with no encoding.
const StreamType& type_of(StreamKind kind, std::span<const StreamType> declared = {});

}  // namespace sonde
