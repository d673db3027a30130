#pragma once

#include <map>
#include <set>

#include "common/base/file.hpp"
#include "daemon/sources/ftrace/kprobes.hpp"
#include "daemon/sources/ftrace/saved_settings.hpp"
#include "daemon/sources/ftrace/shared_rings.hpp"

namespace sonde {

// The top-level buffer, while recordings have it. Its settings go back when the last one lets go.
struct TopLevelLoan {
  std::string displaced;  // What it was doing, if anything.
  bool has_only_markers = false;
  std::size_t ring_size = 0;  // The first recording's choice.
  File dead_mans_switch{};
  std::optional<SharedRings> rings{};  // Of markers, once the first recording has set them up.
};

// One daemon's hold on the device's tracing, which its recordings share. Taking it clears what a killed predecessor
// left. What it hands out is given back when the last pointer to that goes, which must be before the lease does.
class TracingLease {
 public:
  // The name of our first ftrace instance, and the system of our kprobe events.
  static constexpr std::string_view own_name = "sonde";

  // The one that this daemon has, or a new one. Throws if another daemon holds it.
  static std::shared_ptr<TracingLease> acquire(const Notify& notify);
  // `settings_folders` are as for SavedSettings.
  TracingLease(TraceFolder top, std::vector<std::string> settings_folders, const Notify& notify);
  TracingLease(const TracingLease&) = delete;
  TracingLease& operator=(const TracingLease&) = delete;
  ~TracingLease() { clear(); }

  const TraceFolder& top() const { return top_; }
  SavedSettings& top_settings() { return top_settings_; }
  // Null unless a recording has it.
  std::shared_ptr<TopLevelLoan> top_level_loan() const { return loan_.lock(); }
  std::shared_ptr<TopLevelLoan> borrow_top_level(std::string displaced, bool has_only_markers);

  // Named sonde, sonde-2 and so on, each with `suffix`. Null if the kernel has no instances, or none that leaves the
  // top level alone.
  std::shared_ptr<const TraceFolder> create_instance(std::string_view suffix = "");
  // The lines of one event. Recordings that give it the same lines share it. Null if another has given it others.
  std::shared_ptr<const std::vector<std::string>> add_kprobe_event(const std::string& name,
                                                                   std::vector<std::string> lines);
  // Has the kernel write a stack entry after each marker that passes `filter`, which may be empty.
  std::shared_ptr<const void> add_marker_trigger(const std::string& filter) const;

 private:
  bool clear();
  void remove_left_instances();

  TraceFolder top_;
  File lock_;
  SavedSettings top_settings_;
  std::weak_ptr<TopLevelLoan> loan_;
  std::set<std::string> instances_;
  std::vector<std::string> left_instances_;  // Another program had their files open when we were done with them.
  std::map<std::string, std::weak_ptr<const std::vector<std::string>>> kprobes_;
};

}  // namespace sonde
