#pragma once

#include <map>
#include <unordered_map>

#include "host/formats/export/export_notes.hpp"
#include "host/formats/perfetto/packets.hpp"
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

  // Takes every record.
  void apply(const Record& record);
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

}  // namespace sonde::perfetto
