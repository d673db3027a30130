#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "host/formats/shared_axis.hpp"
#include "host/output/wording.hpp"
#include "host/pass/pass.hpp"

// Recordings in other programs' formats. Each export reads its inputs to their ends, once.
namespace sonde {

struct ExportJob {
  std::vector<SharedAxis::Source> sources;  // One, unless the format takes several.
  std::string path;  // Of a new, empty file. The caller puts it in its place if nothing is thrown.
  StackOptions stacks;
  std::function<void(const std::string&)> show_progress;  // For long work after the reading.
  bool keep_stack_copies = false;                         // perf.data holds them in place of unwound call chains.
};

struct ExportResult {
  std::string written;                // "15,009 events and 1,180 samples"
  std::vector<std::string> warnings;  // Among them, all that the format cannot hold. The caller adds input_warnings().
};

// Counts what an export had to leave out or change.
class ExportNotes {
 public:
  // Both are literals: {"samples", "left out: trace.dat holds only events"}.
  void count(std::string_view plural, std::string_view what, std::uint64_t number = 1) {
    if (number != 0) counts_[{plural, what}] += number;
  }

  void append_to(std::vector<std::string>& warnings) const {
    for (const auto& [key, number] : counts_)
      warnings.push_back(count_text(number, key.first).append(" ").append(key.second));
  }

 private:
  std::map<std::pair<std::string_view, std::string_view>, std::uint64_t> counts_;
};

// Observes one input's pass, and writes what the format can hold of it.
class Exporter : public Observer {
 public:
  void on_data(const Record&, const StreamData&) override {
    notes_.count("records", "of other streams left out; 'sonde replay' shows them");
  }

 protected:
  ExportNotes notes_;
};

ExportResult export_perfetto(const ExportJob& job);
ExportResult export_pprof(const ExportJob& job);
ExportResult export_trace_dat(const ExportJob& job);
ExportResult export_perf_data(const ExportJob& job);
ExportResult export_sqlite(const ExportJob& job);

}  // namespace sonde
