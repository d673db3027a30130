#include "host/formats/export/export.hpp"

#include <deque>
#include <set>

#include <fmt/core.h>

#include "host/formats/input.hpp"
#include "host/formats/perfetto/events.hpp"
#include "host/formats/perfetto/tracks.hpp"
#include "host/output/clock_text.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"
#include "host/pass/loss_tally.hpp"
#include "host/pass/stacks.hpp"
#include "host/pass/summary.hpp"
#include "host/pass/weights.hpp"

namespace sonde {
namespace perfetto {
namespace {

// Perfetto's Profiling.CpuMode.
static_assert(static_cast<int>(CpuMode::kernel) == 1 && static_cast<int>(CpuMode::user) == 2 &&
              static_cast<int>(CpuMode::guest_user) == 5);

// Writes a sequence's callstacks, each after the frames, names and files that are new with it. IDs start at 1.
class StackInterner {
 public:
  StackInterner(PacketFile& packets, std::uint32_t sequence, const NamedStacks& named)
      : packets_{packets}, sequence_{sequence}, named_{named} {}

  void write(std::uint32_t stack) {
    named_.frames_of(named_.stacks[stack], frames_);
    packets_.write(sequence_, [&](Message& message) {
      Message data{message, packet::interned_data};
      for (const Frame& frame : frames_) {
        if (functions_.insert(frame.function).second) add_frame(data, frame.function);
      }
      Message callstack{data, interned::callstacks};
      callstack.add_uint64(interned::iid, stack + 1);
      for (const Frame& frame : frames_) callstack.add_uint64(interned::callstack_frame_ids, frame.function + 1);
    });
  }

 private:
  static void add_string(Message& data, Tag table, std::uint64_t iid, std::string_view text) {
    Message string{data, table};
    string.add_uint64(interned::iid, iid);
    add_text(string, interned::str, text);
  }

  void add_frame(Message& data, std::uint32_t index) {
    const Function& function = named_.functions[index];
    const auto mapping = mapping_of(data, function.file.value_or("[unknown]"));
    add_string(data, interned::function_names, index + 1,
               function.label + (function.unverified ? " [unverified]" : ""));
    Message frame{data, interned::frames};
    frame.add_uint64(interned::iid, index + 1);
    frame.add_uint64(interned::frame_function_name_id, index + 1);
    frame.add_uint64(interned::frame_mapping_id, mapping);
    frame.add_uint64(interned::frame_rel_pc, 0);
  }

  std::uint64_t mapping_of(Message& data, const std::string& path) {
    const auto [known, is_new] = mappings_.try_emplace(path, mappings_.size() + 1);
    if (!is_new) return known->second;
    // Perfetto puts a slash before each part.
    add_string(data, interned::mapping_paths, known->second, path.substr(path.starts_with('/') ? 1 : 0));
    Message mapping{data, interned::mappings};
    mapping.add_uint64(interned::iid, known->second);
    mapping.add_uint64(interned::mapping_path_string_ids, known->second);
    return known->second;
  }

  PacketFile& packets_;
  std::uint32_t sequence_;
  const NamedStacks& named_;
  std::vector<Frame> frames_;
  std::set<std::uint32_t> functions_;
  std::map<std::string, std::uint64_t> mappings_;
};

// One device's samples, with a sequence of packets for each counter. Stacks are named only at the end, and must come
// before the samples that use them, so those wait in another file.
class Samples {
 public:
  // Keeps the references.
  Samples(Trace& trace, PacketFile& waiting, const Input& input, const Machine& machine, const StackOptions& options)
      : trace_{trace}, waiting_{waiting}, input_{input}, collector_{options, machine, input} {}

  // `cpu` and `thread` are the trace's numbers, and `pid` is the device's.
  void add(const Record& record, const Sample& sample, std::uint32_t cpu, Identities::Thread thread,
           std::optional<std::int32_t> pid) {
    Sequence& sequence = sequence_of(sample.counter);
    const auto stack = collector_.add(sample, pid);
    sequence.stacks.insert(stack);
    sequence.periods.add(period_of(sample));
    waiting_.write(sequence.id, [&](Message& message) {
      message.add_uint64(packet::timestamp, record.time_ns);
      message.add_uint32(packet::sequence_flags, packet::needs_state);
      Message out{message, packet::perf_sample};
      out.add_uint32(perf_sample::cpu, cpu);
      out.add_uint32(perf_sample::pid, static_cast<std::uint32_t>(thread.pid));
      out.add_uint32(perf_sample::tid, static_cast<std::uint32_t>(thread.tid));
      out.add_uint64(perf_sample::callstack_iid, stack + 1);
      out.add_enum(perf_sample::cpu_mode, static_cast<std::int32_t>(sample.mode));
      out.add_uint64(perf_sample::timebase_count, sequence.totals[cpu] += period_of(sample));
    });
  }

  // Perfetto counts these by CPU alone, so any of the device's sequences will do.
  void add_loss(std::uint64_t time_ns, std::uint32_t cpu, std::uint64_t count) {
    waiting_.write(sequence_of(0).id, [&](Message& message) {
      message.add_uint64(packet::timestamp, time_ns);
      Message out{message, packet::perf_sample};
      out.add_uint32(perf_sample::cpu, cpu);
      out.add_uint64(perf_sample::kernel_records_lost, count);
    });
  }

  // Writes each sequence's opening and its stacks to the trace. Returns warnings.
  std::vector<std::string> finish() {
    NamedStacks named = collector_.name_all();
    for (const auto& [counter, sequence] : sequences_) {
      const auto name = counter_name(input_.device(), counter);
      trace_.packets.write(sequence.id, [&](Message& message) {
        message.add_uint32(packet::sequence_flags, packet::state_cleared);
        Message all{message, packet::defaults};
        Message of_samples{all, defaults::perf_sample_defaults};
        Message timebase{of_samples, defaults::timebase};
        add_text(timebase, defaults::timebase_name, name);
      });
      if (sequence.periods.vary()) {
        named.warnings.push_back("the periods of " + name +
                                 " vary, and are in its counter track; a flame graph that counts samples "
                                 "gives other shares than 'sonde report' and pprof");
      }
      StackInterner interner{trace_.packets, sequence.id, named};
      for (const auto stack : sequence.stacks) interner.write(stack);
    }
    if (std::ranges::any_of(named.doubts, [](const FileDoubt& doubt) { return doubt.reason.has_value(); })) {
      named.warnings.emplace_back("some frames have no function's name; 'sonde report' tells why, and what would help");
    }
    return std::move(named.warnings);
  }

 private:
  struct Sequence {
    std::uint32_t id = 0;
    std::set<std::uint32_t> stacks;
    Periods periods;
    std::map<std::uint32_t, std::uint64_t> totals;  // Of the periods, by CPU.
  };

  Sequence& sequence_of(std::uint32_t counter) {
    Sequence& sequence = sequences_[counter];
    if (sequence.id == 0) sequence.id = ++trace_.sequences;
    return sequence;
  }

  Trace& trace_;
  PacketFile& waiting_;
  const Input& input_;
  StackCollector collector_;
  std::map<std::uint32_t, Sequence> sequences_;
};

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
