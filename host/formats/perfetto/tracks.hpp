#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "host/formats/export/export.hpp"
#include "host/formats/perfetto/trace.hpp"
#include "host/formats/shared_axis.hpp"
#include "host/model/machine.hpp"

namespace sonde::perfetto {

// The numbers and names that one device's CPUs and threads have in the trace.
class Identities {
 public:
  // Above the largest pid_max, and round, so that a device's own ID can still be read.
  static constexpr std::int32_t id_stride = 10'000'000;

  struct Thread {
    std::int32_t pid = 0;
    std::int32_t tid = 0;
  };

  // Keeps the references. `number` counts the devices from 0.
  Identities(Trace& trace, const SharedAxis::Member& member, std::size_t number, const Machine& machine,
             ExportNotes& notes);

  // The new thread may have the ID of an earlier one.
  void fork(const Record& record, const ThreadForked& forked);
  // Nothing if the trace has no room for it.
  std::optional<std::uint32_t> cpu(std::uint64_t own);
  // The idle task is 0 on every device, and so is a thread that is not known.
  std::int32_t id(std::int64_t own) const;
  // Also writes its name and its process's, where they are news.
  Thread introduce(const Task& task, std::uint64_t time_ns);

  // From the device's numbers to the trace's.
  const std::map<std::uint64_t, std::uint32_t>& cpus() const { return cpus_; }
  std::int32_t id_base() const { return id_base_; }

 private:
  struct Known {
    std::int32_t pid = 0;
    std::string name;
  };
  struct Process {
    std::int32_t parent = 0;
    std::optional<std::string> name{};
  };

  void add_process(Message& tree, std::int32_t pid, std::string_view name);

  Trace& trace_;
  const Machine& machine_;
  ExportNotes& notes_;
  std::string prefix_;
  std::int32_t id_base_;
  std::map<std::uint64_t, std::uint32_t> cpus_;
  std::unordered_map<std::int32_t, Known> threads_;  // Both by the trace's IDs.
  std::unordered_map<std::int32_t, Process> processes_;
};

// What one device shows that Perfetto has no kernel event for: remarks, losses, and markers of plain text.
class Tracks {
 public:
  Tracks(Trace& trace, std::string label) : trace_{trace}, label_{std::move(label)} {}

  void add_remark(std::uint64_t time_ns, std::string_view text);
  void add_loss(const Record& record, const Loss& loss);
  void add_instant(std::uint64_t time_ns, Identities::Thread thread, std::string_view text);

 private:
  // Slices of one track must nest, so losses that overlap take one each.
  static constexpr std::size_t most_loss_lanes = 256;
  struct Lane {
    std::uint64_t track = 0;
    std::uint64_t end_ns = 0;
  };

  std::uint64_t new_track(std::string_view what);
  void add_event(std::uint64_t time_ns, std::uint64_t track, track_event::Type type, std::string_view name);

  Trace& trace_;
  std::string label_;
  std::uint64_t remarks_ = 0;
  std::vector<Lane> lanes_;
  std::set<std::uint64_t> thread_tracks_;
};

}  // namespace sonde::perfetto
