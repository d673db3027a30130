#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "host/formats/byte_source.hpp"
#include "host/formats/export/file.hpp"
#include "host/formats/input.hpp"

// "Tracing data" is a copy of the tracefs files that explain events. It opens a trace.dat, and is a section of a
// perf.data that has tracepoints.
namespace sonde {

constexpr std::string_view tracing_data_magic = "\x17\x08\x44tracing";

struct TracingPreamble {
  std::string version;  // "6" or "7" from trace-cmd; "0.5" or "0.6" from perf.
  std::endian byte_order = std::endian::little;
  std::uint32_t page_size = 0;
};

// Leaves `in` set to the data's byte order. Nothing if the preamble is cut or damaged.
std::optional<TracingPreamble> read_tracing_preamble(SourceCursor& in);

// The parts that follow the preamble, in order. The numbers are their section IDs in trace.dat version 7.
enum class TracingPart : std::uint16_t { headers = 16, ftrace_formats, event_formats, kallsyms, printk, cmdlines };

struct SavedThreadName {
  std::int32_t tid = 0;
  std::string name;
};

// Gathers the parts. What is damaged in one is counted in `status`; `in.ok()` tells whether its end was found.
class TracingData {
 public:
  TracingData(TracingPreamble preamble, KernelSymbols& symbols, ReadStatus& status)
      : preamble_{std::move(preamble)}, symbols_{symbols}, status_{status} {}

  void read(TracingPart part, SourceCursor& in);
  // Every part, one after another, as in perf.data and trace.dat version 6.
  void read_all(SourceCursor& in);

  const TracingPreamble& preamble() const { return preamble_; }

  // Both are absent until the headers have told the kernel's word size. The preamble has only the recording program's.
  std::optional<TargetAbi> abi;
  std::unique_ptr<EventCatalog> catalog;
  std::vector<SavedThreadName> thread_names;

 private:
  void read_headers(SourceCursor& in);
  void read_formats(std::string_view system, SourceCursor& in);
  void add_thread_names(std::string_view lines);

  TracingPreamble preamble_;
  KernelSymbols& symbols_;
  ReadStatus& status_;
};

// The description of events that opens a trace.dat, and is a section of a perf.data.
// The formats of the events that have been exported. A file can give each ID only one.
class UsedFormats {
 public:
  // False if the ID already stands for another kind of event.
  bool use(const EventFormat& format);
  const std::map<std::uint16_t, const EventFormat*>& by_id() const { return by_id_; }

 private:
  std::map<std::uint16_t, const EventFormat*> by_id_;
};

// The device's, unless no kernel has such pages.
std::uint32_t exported_page_size(const Device& device);

struct TracingTexts {
  std::string_view version;  // "6" for trace-cmd, "0.6" for perf.
  std::string_view kallsyms;
  std::string_view cmdlines;
};
// The input must have a catalog, and a word size.
TargetBytes tracing_data_of(Input& input, UsedFormats formats, const TracingTexts& texts);

}  // namespace sonde
