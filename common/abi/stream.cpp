#include "common/abi/stream.hpp"

#include <algorithm>
#include <array>

namespace sonde {

std::span<const StreamType> standard_streams() {
  using enum StreamEncoding;
  static const std::array<StreamType, 7> types{{
      {StreamKind::events, "events", "event", "events", trace_pages},
      {StreamKind::samples, "samples", "sample", "samples", perf_records},
      {StreamKind::tasks, "tasks", "task record", "task records", perf_records, StreamPriority::state},
      {StreamKind::records, "records", "perf record", "perf records", none},
      {StreamKind::frames, "frames", "frame", "frames", none},
      {StreamKind::stacks, "stacks", "stack copy", "stack copies", none},
      {StreamKind::resumes, "resumes", "switch record", "switch records", perf_records},
  }};
  return types;
}

const StreamType& type_of(StreamKind kind, std::span<const StreamType> declared) {
  static const StreamType unknown{{}, "unknown", "record", "records", StreamEncoding::none};
  for (const auto types : {standard_streams(), declared}) {
    if (const auto found = std::ranges::find(types, kind, &StreamType::kind); found != types.end()) return *found;
  }
  return unknown;
}

}  // namespace sonde
