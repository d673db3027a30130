#include "host/output/replay.hpp"

#include <deque>

#include <fmt/core.h>

#include "host/analysis/event_choice.hpp"
#include "host/output/clock_text.hpp"
#include "host/output/device_labels.hpp"
#include "host/output/printing_thread.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"
#include "host/pass/summary.hpp"
#include "host/pass/vmlinux_enums.hpp"

namespace sonde {
namespace {

TimeRange chosen_time(const ReplayOptions& options) {
  const TimeRange time{options.from_ns.value_or(0), options.to_ns.value_or(UINT64_MAX)};
  return options.json ? time : widened_to_printed(time);
}

std::unique_ptr<ReplayPrinter> printer_for(const ReplayOptions& options) {
  return options.json ? json_printer() : text_printer();
}

class Replayer {
 public:
  // Takes a record's lines in place of `out`, for an input whose records come with other times than its own.
  using Relay = std::function<void(std::string_view lines)>;

  Replayer(Input& input, const ReplayOptions& options, Writer& out, Relay relay = {})
      : input_{input},
        options_{options},
        out_{out},
        relay_{std::move(relay)},
        time_{chosen_time(options)},
        choice_{options.events},
        symbolizer_{options.symbols, machine_, input.device(), input.kernel_symbols()},
        unwinder_{options.unwind, symbolizer_, machine_, input.device()},
        enums_{options.symbols, machine_, input, [this] { catch_up(); }},
        printer_{printer_for(options)} {
    if (relay_) return;
    input.need_only({.time = time_});
    if (!options.two_threads) return;
    thread_ = std::make_unique<PrintingThread>(printer_for(options), input.kernel_symbols(), out);
    input.call_before_change([this] { catch_up(); });
  }
  Replayer(const Replayer&) = delete;
  Replayer& operator=(const Replayer&) = delete;
  ~Replayer() { input_.call_before_change({}); }

  bool closed() const { return thread_ ? thread_->closed() : out_.closed(); }

  void finish() {
    if (thread_) {
      thread_->catch_up();
      damaged_ += thread_->damaged();
    }
    out_.flush();
  }

  void add(const Record& record) {
    machine_.apply(record);
    if (const auto* event = std::get_if<TraceEvent>(&record.body)) return add_event(record, *event);
    if (const auto* sample = std::get_if<Sample>(&record.body)) return add_sample(record, *sample);
    if (const auto* loss = std::get_if<Loss>(&record.body)) return add_loss(record, *loss);
    if (const auto* data = std::get_if<StreamData>(&record.body)) return add_data(record, *data);
  }

  std::vector<std::string> warnings() const {
    const bool has_window = options_.from_ns || options_.to_ns;
    auto warnings = choice_.warnings(input_, has_window ? "the chosen time" : "the recording");
    if (warnings.empty() && shown_ == 0 && passed_over_ == 0 && has_window) {
      warnings.emplace_back("no event or sample lies in the chosen time; 'sonde info' tells the recording's times");
    } else if (warnings.empty() && shown_ == 0 && passed_over_ > 0) {
      warnings.push_back(fmt::format("none of the {} events and samples fits the options given", passed_over_));
    }
    add_warnings(warnings, payload_warnings(without_format_, damaged_));
    add_warnings(warnings, symbolizer_.warnings());
    for (const auto& warning : enums_.warnings()) {
      if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
    }
    return warnings;
  }

 private:
  void catch_up() {
    if (thread_) thread_->catch_up();
  }

  bool will_show(bool name_is_chosen, const Record& record, const Task& task) {
    const bool chosen = name_is_chosen && (!options_.cpu || record.cpu == options_.cpu) &&
                        (!options_.pid || task.has_id(*options_.pid));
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
    if (!time_.overlaps(record.time_ns, record.time_ns)) return;
    const ReplayEvent event = look_up(traced.payload);
    const Task task = machine_.task_of(record);
    if (!will_show(event.format != nullptr ? choice_.chooses(*event.format) : choice_.chooses_all(), record, task)) {
      return;
    }
    enums_.complete_format_of(event.payload);
    if (thread_) return thread_->add_event(record, task, event);
    if (!printer_->print_event(record, task, event, relay_ ? lines_ : out_.buffer())) ++damaged_;
    relay_ ? send_lines() : out_.flush_if_full();
  }

  void add_sample(const Record& record, const Sample& sample) {
    if (!time_.overlaps(record.time_ns, record.time_ns)) return;
    std::optional<ReplayEvent> tracepoint;
    if (!sample.tracepoint.empty()) tracepoint = look_up(sample.tracepoint);
    const bool by_counter = choice_.chooses_counter(input_.device(), sample.counter);
    const bool by_format = tracepoint && tracepoint->format != nullptr && choice_.chooses(*tracepoint->format);
    const Task task = machine_.task_of(record);
    if (!will_show(by_counter || by_format, record, task)) return;
    if (tracepoint && thread_ && thread_->holds_events()) thread_->catch_up();  // The catalog prints one at a time.
    enums_.complete_format_of(sample.tracepoint);

    read_call_chain(sample, input_.device().byte_order, call_chain_);
    const auto counter = counter_name(input_.device(), sample.counter);
    const auto name = symbolizer_.name(locate(machine_, task.pid, sample.mode, sample.address));
    unwinder_.unwind(sample, task.pid, stack_);
    name_frames(task.pid);
    const auto missing = symbolizer_.name(locate(machine_, task.pid, CpuMode::user, stack_.unchecked_caller)).file;
    const ReplaySample shown{sample,  counter,    name,    call_chain_,         tracepoint,
                             frames_, stack_.cut, missing, stack_.reaches_entry};
    if (!printer_->print_sample(record, task, shown, lines_)) ++damaged_;
    send_lines();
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
    if (!time_.overlaps(loss.since_ns.value_or(record.time_ns), record.time_ns)) return;
    printer_->print_loss(record, loss, lines_);
    send_lines();
  }

  void add_data(const Record& record, const StreamData& data) {
    if (!time_.overlaps(record.time_ns, record.time_ns)) return;
    if (!will_show(choice_.chooses(*data.stream), record, {})) return;
    printer_->print_data(record, data, lines_);
    send_lines();
  }

  void send_lines() {
    if (relay_) {
      relay_(lines_);
    } else {
      thread_ ? thread_->add_lines(lines_) : out_.write(lines_);
    }
    lines_.clear();
  }

  Input& input_;
  const ReplayOptions& options_;
  Writer& out_;
  Relay relay_;
  TimeRange time_;
  Machine machine_;
  EventChoice choice_;
  Symbolizer symbolizer_;
  Unwinder unwinder_;
  VmlinuxEnums enums_;
  std::unique_ptr<ReplayPrinter> printer_;
  std::unique_ptr<PrintingThread> thread_;  // Null on one thread.
  std::string lines_;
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
  Replayer replayer{input, options, out};
  while (!replayer.closed()) {
    const Record* record = input.next();
    if (record == nullptr) break;
    replayer.add(*record);
  }
  replayer.finish();
  return out.closed() ? std::vector<std::string>{} : replayer.warnings();
}

std::vector<std::string> replay(SharedAxis& axis, const ReplayOptions& options, Writer& out) {
  const DeviceLabels labels{axis, options.json};
  out.write(labels.heading());
  const SharedAxis::Placed* placed = nullptr;
  const auto relay = [&](std::string_view lines) {
    labels.append(*placed, lines, out.buffer());
    out.flush_if_full();
  };
  std::deque<Replayer> replayers;
  for (const auto& member : axis.members()) replayers.emplace_back(member.input, options, out, relay);
  while (!out.closed() && (placed = axis.next()) != nullptr) replayers[placed->member].add(placed->record);
  out.flush();
  if (out.closed()) return {};

  auto warnings = axis_warnings(axis);
  for (std::size_t i = 0; i < replayers.size(); ++i) {
    const auto& member = axis.members()[i];
    add_warnings(warnings, replayers[i].warnings(), member.label + ": ");
    add_warnings(warnings, input_warnings(member.input), member.label + ": ");
  }
  return warnings;
}

}  // namespace sonde
