#pragma once

#include <functional>

#include "host/pass/stacks.hpp"

// Recordings in other programs' formats. Each export reads its inputs to their ends, once.
namespace sonde {

struct ExportJob {
  struct Source {
    std::string name;  // The path, as the user gave it.
    Input& input;
  };

  std::vector<Source> sources;  // One, unless the format takes several.
  std::string path;             // Of a new, empty file. The caller puts it in its place if nothing is thrown.
  StackOptions stacks;
  std::function<void(const std::string&)> show_progress;  // For long work after the reading.
  bool keep_stack_copies = false;                         // perf.data holds them in place of unwound call chains.
};

struct ExportResult {
  std::string written;                // "15,009 events and 1,180 samples"
  std::vector<std::string> warnings;  // Among them, all that the format cannot hold. The caller adds input_warnings().
};

ExportResult export_perfetto(const ExportJob& job);
ExportResult export_pprof(const ExportJob& job);
ExportResult export_trace_dat(const ExportJob& job);
ExportResult export_perf_data(const ExportJob& job);
ExportResult export_kallsyms(const ExportJob& job);
ExportResult export_sqlite(const ExportJob& job);

}  // namespace sonde
