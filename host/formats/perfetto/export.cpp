#include "host/formats/export/export.hpp"

#include <deque>

#include <fmt/core.h>

#include "host/formats/event_gaps.hpp"
#include "host/formats/perfetto/events.hpp"
#include "host/formats/perfetto/samples.hpp"
#include "host/output/clock_text.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"
#include "host/pass/loss_tally.hpp"

namespace sonde {
namespace perfetto {
namespace {

// One recording's part of the trace.
class DeviceWriter {
 public:
  DeviceWriter(Trace& trace, PacketFile& waiting, const SharedAxis& axis, std::size_t number,
               const StackOptions& stacks)
      : trace_{trace},
        member_{axis.members()[number]},
        ids_{trace, member_, number, machine_, notes_},
        tracks_{trace, member_.label},
        events_{trace, member_.input, machine_, ids_, tracks_, notes_},
        samples_{trace, waiting, member_.input, machine_, stacks} {}

  void add(const Record& record) {
    machine_.apply(record);
    ids_.apply(record);
    const auto* event = std::get_if<TraceEvent>(&record.body);
    const auto* sample = std::get_if<Sample>(&record.body);
    const auto* loss = std::get_if<Loss>(&record.body);
    if (event == nullptr && sample == nullptr && loss == nullptr) return;
    first_ns_ = std::min(first_ns_, record.time_ns);
    last_ns_ = std::max(last_ns_, record.time_ns);
    if (loss != nullptr) return add_loss(record, *loss);

    const std::string_view plural = event != nullptr ? "events" : "samples";
    const auto cpu = ids_.cpu(record.cpu.value_or(0));
    if (!cpu) return notes_.count(plural, "left out: a Perfetto trace has at most 1,024 CPUs");
    if (!record.cpu) notes_.count(plural, "put on the first CPU: theirs was not recorded");
    if (event != nullptr) {
      ++event_count;
      return events_.add(record, *cpu, *event);
    }
    ++sample_count;
    const Task task = machine_.task_of(record);
    samples_.add(record, *sample, *cpu, ids_.introduce(task, record.time_ns), task.pid);
    events_.add(record, *cpu, *sample);
  }

  // Returns warnings.
  std::vector<std::string> finish() {
    events_.finish(last_ns_);
    auto warnings = samples_.finish();
    notes_.append_to(warnings);
    add_warnings(warnings, loss_phrases(losses_), "lost ");
    tracks_.add_remark(std::min(first_ns_, last_ns_), description());
    for (const auto& warning : input_warnings(member_.input)) tracks_.add_remark(last_ns_, warning);
    return warnings;
  }

  std::uint64_t event_count = 0;
  std::uint64_t sample_count = 0;

 private:
  void add_loss(const Record& record, const Loss& loss) {
    losses_.add(loss);
    tracks_.add_loss(record, loss);
    const auto cpu = ids_.cpu(record.cpu.value_or(0));
    const bool of_perf = loss.source == StreamKind::samples || loss.source == StreamKind::records;
    if (cpu && of_perf && loss.count.value_or(0) != 0) {
      samples_.add_loss(record.time_ns, *cpu, *loss.count);
    }
    if (!hides_events(member_.input, loss)) return;
    for (const auto& [own, number] : ids_.cpus()) {
      if (!record.cpu || own == *record.cpu) events_.add_loss(number, loss);
    }
  }

  std::string description() const {
    const Device& device = member_.input.device();
    std::vector<std::string> parts{member_.label};
    if (!device.arch.empty()) parts.push_back(device.arch);
    if (!device.kernel_release.empty()) parts.push_back("Linux " + device.kernel_release);
    if (!trace_.has_several_devices) return join(parts, ", ");
    std::vector<std::string> cpus;
    for (const auto& [own, number] : ids_.cpus()) cpus.push_back(fmt::format("{} is {}", own, number));
    return fmt::format("{}; {}; its CPU {}; its PIDs are raised by {}", join(parts, ", "), placement_text(member_),
                       join(cpus, ", "), ids_.id_base());
  }

  const Trace& trace_;
  const SharedAxis::Member& member_;
  Machine machine_;
  ExportNotes notes_;
  LossTally losses_;
  Identities ids_;
  Tracks tracks_;
  Events events_;
  Samples samples_;
  std::uint64_t first_ns_ = UINT64_MAX;
  std::uint64_t last_ns_ = 0;
};

}  // namespace
}  // namespace perfetto

ExportResult export_perfetto(const ExportJob& job) {
  std::vector<SharedAxis::Source> sources;
  sources.reserve(job.sources.size());
  for (const auto& source : job.sources) sources.push_back({source.name, source.input});
  SharedAxis axis{sources};
  perfetto::Trace trace{perfetto::PacketFile{ExportFile{job.path}}, sources.size() > 1};
  perfetto::PacketFile waiting{ExportFile::scratch_beside(job.path)};
  std::deque<perfetto::DeviceWriter> devices;
  for (std::size_t i = 0; i < sources.size(); ++i) devices.emplace_back(trace, waiting, axis, i, job.stacks);
  while (const auto* placed = axis.next()) devices[placed->member].add(placed->record);

  if (job.show_progress) job.show_progress("naming the stacks");
  ExportResult result{"", axis_warnings(axis)};
  std::uint64_t events = 0;
  std::uint64_t samples = 0;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    const auto prefix = trace.has_several_devices ? axis.members()[i].label + ": " : "";
    add_warnings(result.warnings, devices[i].finish(), prefix);
    events += devices[i].event_count;
    samples += devices[i].sample_count;
  }
  trace.packets.file().copy(waiting.file(), 0, waiting.file().size());
  trace.packets.file().flush();
  result.written = count_text(events, "events") + " and " + count_text(samples, "samples");
  if (const auto bound_ns = pair_bound_ns(axis)) result.written += ", lined up within " + bound_text(*bound_ns) + ",";
  return result;
}

}  // namespace sonde
