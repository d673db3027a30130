#include "host/formats/export/export.hpp"

#include <deque>
#include <set>

#include <fmt/core.h>

#include "host/formats/perfetto/events.hpp"
#include "host/formats/perfetto/tracks.hpp"
#include "host/output/clock_text.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"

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
      for (const NamedFrame& frame : frames_) {
        if (functions_.insert(frame.function).second) add_frame(data, frame.function);
      }
      Message callstack{data, interned::callstacks};
      callstack.add_uint64(interned::iid, stack + 1);
      for (const NamedFrame& frame : frames_) callstack.add_uint64(interned::callstack_frame_ids, frame.function + 1);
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
  std::vector<NamedFrame> frames_;
  std::set<std::uint32_t> functions_;
  std::map<std::string, std::uint64_t> mappings_;
};

// One device's samples, with a sequence of packets for each counter. Stacks are named only at the end, and must come
// before the samples that use them, so those wait in another file.
class Samples {
 public:
  // Keeps the references.
  Samples(Trace& trace, PacketFile& waiting, Pass& pass) : trace_{trace}, waiting_{waiting}, pass_{pass} {}

  // `cpu` and `thread` are the trace's numbers.
  void add(const Record& record, const Sample& sample, std::uint32_t cpu, Identities::Thread thread) {
    Sequence& sequence = sequence_of(sample.counter);
    const auto stack = pass_.stack_number();
    sequence.stacks.insert(stack);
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
    const NamedStacks& named = pass_.named_stacks();
    auto warnings = named.warnings;
    for (const auto& [counter, sequence] : sequences_) {
      const auto name = counter_name(pass_.device(), counter);
      trace_.packets.write(sequence.id, [&](Message& message) {
        message.add_uint32(packet::sequence_flags, packet::state_cleared);
        Message all{message, packet::defaults};
        Message of_samples{all, defaults::perf_sample_defaults};
        Message timebase{of_samples, defaults::timebase};
        add_text(timebase, defaults::timebase_name, name);
      });
      if (!sequence.stacks.empty() && pass_.summary().counters.at(counter).periods.vary()) {
        warnings.push_back("the periods of " + name +
                           " vary, and are in its counter track; a flame graph that counts samples "
                           "gives other shares than 'sonde report' and pprof");
      }
      StackInterner interner{trace_.packets, sequence.id, named};
      for (const auto stack : sequence.stacks) interner.write(stack);
    }
    if (std::ranges::any_of(named.doubts, [](const FileDoubt& doubt) { return doubt.reason.has_value(); })) {
      warnings.emplace_back("some frames have no function's name; 'sonde report' tells why, and what would help");
    }
    return warnings;
  }

 private:
  struct Sequence {
    std::uint32_t id = 0;
    std::set<std::uint32_t> stacks;
    std::map<std::uint32_t, std::uint64_t> totals;  // Of the periods, by CPU.
  };

  Sequence& sequence_of(std::uint32_t counter) {
    Sequence& sequence = sequences_[counter];
    if (sequence.id == 0) sequence.id = ++trace_.sequences;
    return sequence;
  }

  Trace& trace_;
  PacketFile& waiting_;
  Pass& pass_;
  std::map<std::uint32_t, Sequence> sequences_;
};

// One recording's part of the trace.
class DeviceExporter final : public Exporter {
 public:
  DeviceExporter(Pass& pass, Trace& trace, PacketFile& waiting, const SharedAxis::Member& member, std::size_t number)
      : pass_{pass},
        trace_{trace},
        member_{member},
        ids_{trace, member, number, pass.machine(), notes_},
        tracks_{trace, member.label},
        events_{trace, pass, ids_, tracks_, notes_},
        samples_{trace, waiting, pass} {
    pass.attach(*this);
  }

  void on_fork(const Record& record, const ThreadForked& forked) override { ids_.fork(record, forked); }

  void on_event(const Record& record, const TraceEvent& event) override {
    const auto cpu = place(record, "events");
    if (!cpu) return;
    ++event_count;
    events_.add(record, *cpu, event);
  }

  void on_sample(const Record& record, const Sample& sample) override {
    const auto cpu = place(record, "samples");
    if (!cpu) return;
    ++sample_count;
    samples_.add(record, sample, *cpu, ids_.introduce(pass_.task(), record.time_ns));
    events_.add(record, *cpu, sample);
  }

  void on_loss(const Record& record, const Loss& loss) override {
    cover(record.time_ns);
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

  // Returns warnings.
  std::vector<std::string> finish() {
    events_.finish(last_ns_);
    auto warnings = samples_.finish();
    notes_.append_to(warnings);
    add_warnings(warnings, loss_phrases(pass_.summary().losses), "lost ");
    tracks_.add_remark(std::min(first_ns_, last_ns_), description());
    for (const auto& warning : input_warnings(member_.input)) tracks_.add_remark(last_ns_, warning);
    return warnings;
  }

  std::uint64_t event_count = 0;
  std::uint64_t sample_count = 0;

 private:
  void cover(std::uint64_t time_ns) {
    first_ns_ = std::min(first_ns_, time_ns);
    last_ns_ = std::max(last_ns_, time_ns);
  }

  // The trace's CPU for an event or a sample. Nothing if it must be left out.
  std::optional<std::uint32_t> place(const Record& record, std::string_view plural) {
    cover(record.time_ns);
    const auto cpu = ids_.cpu(record.cpu.value_or(0));
    if (!cpu) notes_.count(plural, "left out: a Perfetto trace has at most 1,024 CPUs");
    if (cpu && !record.cpu) notes_.count(plural, "put on the first CPU: theirs was not recorded");
    return cpu;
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

  Pass& pass_;
  const Trace& trace_;
  const SharedAxis::Member& member_;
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
  SharedAxis axis{job.sources};
  perfetto::Trace trace{perfetto::PacketFile{ExportFile{job.path}}, job.sources.size() > 1};
  perfetto::PacketFile waiting{ExportFile::scratch_beside(job.path)};
  std::deque<Pass> passes;
  std::deque<perfetto::DeviceExporter> devices;
  for (const auto& member : axis.members()) {
    devices.emplace_back(passes.emplace_back(member.input, job.stacks), trace, waiting, member, devices.size());
  }
  while (const auto* placed = axis.next()) passes[placed->member].take(placed->record);
  for (Pass& pass : passes) pass.end();

  job.show_progress("naming the stacks");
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
