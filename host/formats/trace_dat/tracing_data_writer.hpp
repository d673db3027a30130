#pragma once

#include <map>

#include "host/formats/export/target_bytes.hpp"
#include "host/formats/input.hpp"

// The description of events that opens a trace.dat, and is a section of a perf.data.
namespace sonde {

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
