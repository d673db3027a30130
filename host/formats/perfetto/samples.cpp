#include "host/formats/perfetto/samples.hpp"

#include "host/pass/summary.hpp"

namespace sonde::perfetto {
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

}  // namespace

Samples::Sequence& Samples::sequence_of(std::uint32_t counter) {
  Sequence& sequence = sequences_[counter];
  if (sequence.id == 0) sequence.id = ++trace_.sequences;
  return sequence;
}

void Samples::add(const Record& record, const Sample& sample, std::uint32_t cpu, Identities::Thread thread,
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
void Samples::add_loss(std::uint64_t time_ns, std::uint32_t cpu, std::uint64_t count) {
  waiting_.write(sequence_of(0).id, [&](Message& message) {
    message.add_uint64(packet::timestamp, time_ns);
    Message out{message, packet::perf_sample};
    out.add_uint32(perf_sample::cpu, cpu);
    out.add_uint64(perf_sample::kernel_records_lost, count);
  });
}

std::vector<std::string> Samples::finish() {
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

}  // namespace sonde::perfetto
