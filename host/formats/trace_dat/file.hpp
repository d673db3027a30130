#pragma once

#include <map>

#include "host/formats/export/export.hpp"
#include "host/formats/trace_dat/pages.hpp"

namespace sonde {

// By buffer, then by CPU. "" is the top-level buffer, which must be there.
using PageStreams = std::map<std::string, std::map<std::uint32_t, PageStream>>;

// Writes a trace.dat of version 6, as in trace-cmd.dat.v6(5), to the job's path. All pages must be closed.
void write_trace_dat_file(const ExportJob& job, const TargetBytes& tracing_data, std::uint32_t cpus,
                          const PageStreams& buffers);

}  // namespace sonde
