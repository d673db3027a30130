#pragma once

#include "common/base/file.hpp"
#include "daemon/sources/saved_settings.hpp"
#include "daemon/sources/source.hpp"

namespace sonde {

// One daemon's hold on the device's tracing. Taking it clears what a killed predecessor left; giving it up clears ours.
class TracingLease {
 public:
  // The name of our ftrace instance, and the system of our kprobe events.
  static constexpr std::string_view own_name = "sonde";
  // The system of kprobes that are only tried.
  static constexpr std::string_view trial_name = "sonde_trial";
  // The instance of the events that cause snapshots.
  static constexpr std::string_view triggers_name = "sonde-triggers";

  // Throws if another daemon holds it.
  explicit TracingLease(const Notify& notify);
  // `settings_folders` are as for SavedSettings.
  TracingLease(TraceFolder top, std::vector<std::string> settings_folders, const Notify& notify);
  TracingLease(const TracingLease&) = delete;
  TracingLease& operator=(const TracingLease&) = delete;
  ~TracingLease() { clear(); }

  const TraceFolder& top() const { return top_; }
  SavedSettings& top_settings() { return top_settings_; }
  // Nothing if the kernel has no instances, or none that leaves the top level alone.
  std::optional<TraceFolder> create_instance(std::string_view name = own_name) const;
  void remove_instance() const;

  // Has the kernel write a stack entry after each marker that passes `filter`, which may be empty.
  void add_marker_trigger(const std::string& filter) const;

 private:
  bool clear();
  std::string instance_path(std::string_view name) const { return top_.path("instances/").append(name); }

  TraceFolder top_;
  File lock_;
  SavedSettings top_settings_;
};

}  // namespace sonde
