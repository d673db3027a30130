#include "host/output/replay.hpp"

#include <fmt/core.h>

#include "host/analysis/event_choice.hpp"
#include "host/analysis/summary.hpp"
#include "host/output/replay_printer.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

class Replayer {
 public:
  Replayer(Input& input, const ReplayOptions& options, std::string& out)
      : input_{input},
        options_{options},
        out_{out},
        choice_{options.events},
        symbolizer_{options.symbols, machine_, input.device(), input.kernel_symbols()},
        unwinder_{options.unwind, symbolizer_, machine_, input.device()},
        printer_{options.json ? json_printer() : text_printer()} {}

  void add(const Record& record) {
    machine_.apply(record);
    if (const auto* event = std::get_if<TraceEvent>(&record.body)) return add_event(record, *event);
    if (const auto* sample = std::get_if<Sample>(&record.body)) return add_sample(record, *sample);
    if (const auto* loss = std::get_if<Loss>(&record.body)) return add_loss(record, *loss);
  }

  std::vector<std::string> warnings() const {
    auto warnings = choice_.warnings(input_);
    if (warnings.empty() && passed_over_ > 0 && shown_ == 0) {
      warnings.push_back(fmt::format("none of the {} events and samples fits the options given", passed_over_));
    }
    if (without_format_ > 0) warnings.push_back(fmt::format("events with no format: {}", without_format_));
    if (damaged_ > 0) warnings.push_back(fmt::format("events with a damaged payload: {}", damaged_));
    for (auto& warning : symbolizer_.warnings()) warnings.push_back(std::move(warning));
    return warnings;
  }

 private:
  // A time copied from the text must choose its own line, though the text rounds to microseconds.
  std::strong_ordering compare_as_printed(std::uint64_t time_ns, std::uint64_t limit_ns) const {
    if (options_.json || limit_ns % 1000 != 0) return time_ns <=> limit_ns;
    return nearest_microsecond(time_ns) <=> limit_ns / 1000;
  }

  bool overlaps_chosen_time(std::uint64_t first_ns, std::uint64_t last_ns) const {
    return (!options_.from_ns || std::is_gteq(compare_as_printed(last_ns, *options_.from_ns))) &&
           (!options_.to_ns || std::is_lteq(compare_as_printed(first_ns, *options_.to_ns)));
  }

  bool will_show(bool name_is_chosen, const Record& record, const Task& task) {
    const bool chosen = name_is_chosen && overlaps_chosen_time(record.time_ns, record.time_ns) &&
                        (!options_.cpu || record.cpu == options_.cpu) && (!options_.pid || task.has_id(*options_.pid));
    ++(chosen ? shown_ : passed_over_);
    return chosen;
  }

  ReplayEvent look_up(ByteView payload) {
    EventCatalog* catalog = input_.catalog();
    const EventFormat* format = catalog != nullptr ? catalog->format_of(payload) : nullptr;
    if (format == nullptr) ++without_format_;
    return {payload, catalog, format};
  }

  void add_event(const Record& record, const TraceEvent& traced) {
    const ReplayEvent event = look_up(traced.payload);
    const Task task = machine_.task_of(record);
    if (!will_show(event.format != nullptr ? choice_.chooses(*event.format) : choice_.chooses_all(), record, task)) {
      return;
    }
    if (!printer_->print_event(record, task, event, out_)) ++damaged_;
  }

  void add_sample(const Record& record, const Sample& sample) {
    std::optional<ReplayEvent> tracepoint;
    if (!sample.tracepoint.empty()) tracepoint = look_up(sample.tracepoint);
    const bool by_counter = choice_.chooses_counter(input_.device(), sample.counter);
    const bool by_format = tracepoint && tracepoint->format != nullptr && choice_.chooses(*tracepoint->format);
    const Task task = machine_.task_of(record);
    if (!will_show(by_counter || by_format, record, task)) return;

    read_call_chain(sample, input_.device().byte_order, call_chain_);
    const auto counter = counter_name(input_.device(), sample.counter);
    const auto name = symbolizer_.name(locate(machine_, task.pid, sample.mode, sample.address));
    unwinder_.unwind(sample, task.pid, stack_);
    name_frames(task.pid);
    const auto missing = symbolizer_.name(locate(machine_, task.pid, CpuMode::user, stack_.unchecked_caller)).file;
    const ReplaySample shown{sample,  counter,    name,    call_chain_,         tracepoint,
                             frames_, stack_.cut, missing, stack_.reaches_entry};
    if (!printer_->print_sample(record, task, shown, out_)) ++damaged_;
  }

  void name_frames(std::optional<std::int32_t> pid) {
    frames_.clear();
    auto method = stack_.methods.begin();
    for (const auto& frame : stack_.frames) {
      const auto location = locate(machine_, pid, frame.mode, frame.instruction());
      auto& shown =
          frames_.emplace_back(ReplayFrame{frame, symbolizer_.name(location), symbolizer_.source(location), {}});
      shown.name.offset += value_of(frame.address) - value_of(frame.instruction());
      if (frame.mode == CpuMode::user && method != stack_.methods.end()) shown.method = *method++;
    }
  }

  // Nothing says whose events were lost, or which, so -e and --pid hide no loss.
  void add_loss(const Record& record, const Loss& loss) {
    if (options_.cpu && record.cpu && record.cpu != options_.cpu) return;
    if (!overlaps_chosen_time(loss.since_ns.value_or(record.time_ns), record.time_ns)) return;
    printer_->print_loss(record, loss, out_);
  }

  Input& input_;
  const ReplayOptions& options_;
  std::string& out_;
  Machine machine_;
  EventChoice choice_;
  Symbolizer symbolizer_;
  Unwinder unwinder_;
  std::unique_ptr<ReplayPrinter> printer_;
  std::vector<StackFrame> call_chain_;
  Stack stack_;
  std::vector<ReplayFrame> frames_;
  std::uint64_t shown_ = 0;
  std::uint64_t passed_over_ = 0;
  std::uint64_t without_format_ = 0;
  std::uint64_t damaged_ = 0;
};

}  // namespace

std::vector<std::string> replay(Input& input, const ReplayOptions& options, Writer& out) {
  Replayer replayer{input, options, out.buffer()};
  while (!out.closed()) {
    const Record* record = input.next();
    if (record == nullptr) break;
    replayer.add(*record);
    out.flush_if_full();
  }
  out.flush();
  return out.closed() ? std::vector<std::string>{} : replayer.warnings();
}

}  // namespace sonde
