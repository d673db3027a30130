#pragma once

#include <deque>
#include <map>

#include "host/formats/export/export.hpp"
#include "host/formats/perf_data/writer.hpp"

namespace sonde {

// All of a perf.data but its records, and what the device tells.
struct PerfFileFacts {
  struct BuildId {
    Bytes bytes;  // Empty if the path named several builds.
    bool kernel = false;
  };

  std::deque<PerfSource> sources;
  std::map<std::string, BuildId> build_ids;  // By path.
  std::optional<TargetBytes> tracing_data;
  std::uint32_t cpus = 1;
  std::uint64_t first_sample_ns = UINT64_MAX;
  std::uint64_t last_sample_ns = 0;
};

// Writes to the job's path, as in tools/perf/Documentation/perf.data-file-format.txt.
void write_perf_data_file(const ExportJob& job, const PerfFileFacts& facts, ExportFile& records);

}  // namespace sonde
