#pragma once

#include <string>
#include <vector>

#include "common/base/file.hpp"
#include "daemon/sources/tracefs.hpp"

namespace sonde {

// The settings of the top-level buffer, which belongs to the device. Each is noted in a file before it changes, so that
// the next daemon can put it back after a crash.
class SavedSettings {
 public:
  // `folders` are the places for that file, best first.
  SavedSettings(TraceFolder top, std::vector<std::string> folders);

  // Call before changing `file`. Does nothing if it is saved already or if this kernel lacks it.
  void save(const std::string& file);
  // Puts back what we, or a daemon that was killed, saved. False if there was nothing.
  bool restore();

 private:
  bool has_saved(std::string_view file) const;
  void store();
  void load();

  TraceFolder top_;
  std::vector<std::string> folders_;
  std::vector<std::pair<std::string, std::string>> saved_;
  std::string stored_at_;
  bool has_searched_ = false;
};

// What to write to a control file so that it reads as `text` again: one line, or one a line for lists.
std::string setting_value(std::string_view file, std::string_view text);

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
