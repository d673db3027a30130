#pragma once

#include "host/formats/perf_data/description.hpp"
#include "host/formats/perf_data/records.hpp"

namespace sonde {

// What the first 16 bytes tell.
struct PerfDataStart {
  static constexpr std::uint64_t pipe_header_size = 16;

  bool is_pipe() const { return header_size == pipe_header_size; }

  std::endian byte_order = std::endian::little;
  std::uint64_t header_size = 0;
};

// Both throw if the header is of no use.
PerfDataStart read_perf_data_start(ByteSource& source);
// Reads the sections that describe the recording. Unless it is in pipe mode, `source` must be seekable.
PerfDataRange read_perf_data_header(ByteSource& source, const PerfDataStart& start, PerfDescription& description);

}  // namespace sonde
