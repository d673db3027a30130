#pragma once

#include "common/base/file.hpp"
#include "daemon/sources/saved_settings.hpp"

namespace sonde {

// One ftrace buffer: our instance, or the top level, whose controls are saved before they change.
struct TraceBuffer {
  TraceFolder folder;
  SavedSettings* saved = nullptr;  // For the top level.
  bool has_events = false;         // Other than markers and trace_printk.
  std::string tracer{};

  bool top_level() const { return saved != nullptr; }
  bool markers_only() const { return !has_events && tracer.empty(); }

  // Call before changing `file`.
  const TraceFolder& claim(const std::string& file) const {
    if (top_level()) saved->save(file);
    return folder;
  }
  void claim_sizes() const {
    // Rings of unequal sizes read as "X", and must be put back one by one.
    if (claim("buffer_size_kb").read("buffer_size_kb").starts_with('X')) {
      for (const auto& cpu : list_folder(folder.path("per_cpu"))) claim("per_cpu/" + cpu + "/buffer_size_kb");
    }
  }
  void set(const std::string& file, std::string_view value) const { claim(file).write(file, value); }
  bool set_if_offered(const std::string& file, std::string_view value) const {
    return claim(file).try_write(file, value);
  }
};

}  // namespace sonde
