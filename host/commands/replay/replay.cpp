#include "host/commands/replay/replay.hpp"

#include <deque>
#include <map>

#include <fmt/core.h>
#include <fmt/format.h>

#include "common/base/text.hpp"
#include "common/base/typed_names.hpp"
#include "host/commands/replay/printer.hpp"
#include "host/commands/replay/printing_thread.hpp"
#include "host/formats/shared_axis.hpp"
#include "host/output/clock_text.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"
#include "host/pass/pass.hpp"
#include "host/pass/vmlinux_enums.hpp"

namespace sonde {
namespace {

// A counter is a plain name, or SYSTEM:EVENT for a tracepoint.
bool counter_matches(std::string_view pattern, std::string_view counter) {
  const auto colon = counter.find(':');
  if (colon == std::string_view::npos) return event_matches(pattern, "", counter);
  return event_matches(pattern, counter.substr(0, colon), counter.substr(colon + 1));
}

std::string unused_pattern_warning(const std::string& pattern, Input& input, const std::string& scope) {
  std::vector<std::string> known = input.device().counters;
  for (const auto& stream : input.device().streams) known.push_back(stream.name);
  bool is_known = false;
  for (const auto& counter : known) is_known = is_known || counter_matches(pattern, counter);
  if (const EventCatalog* catalog = input.catalog()) {
    for (const EventFormat* format : catalog->formats()) {
      is_known = is_known || event_matches(pattern, format->system, format->name);
      known.push_back(format->system + ":" + format->name);
    }
  }
  const auto opening = "nothing in " + scope + " matches -e '" + pattern + "'; ";
  if (is_known) return opening + "the device knows that event, but none was recorded";
  return opening + did_you_mean(near_names(pattern, known), "replay without -e to see what it holds");
}

// The events and counters that -e patterns choose. With no pattern, all are chosen.
class ChosenEvents {
 public:
  explicit ChosenEvents(const std::vector<std::string>& patterns) {
    for (const auto& text : patterns) patterns_.push_back({text});
  }

  bool chooses_all() const { return patterns_.empty(); }
  // Each format and counter is matched once and then remembered.
  bool chooses(const EventFormat& format) {
    if (chooses_all()) return true;
    if (format.id >= formats_.size()) formats_.resize(std::size_t{format.id} + 1);
    Verdict& verdict = formats_[format.id];
    if (verdict.format == &format) return verdict.chosen;
    verdict = {&format, false};
    for (auto& pattern : patterns_) {
      if (event_matches(pattern.text, format.system, format.name)) pattern.used = verdict.chosen = true;
    }
    return verdict.chosen;
  }

  bool chooses_counter(const Device& device, std::uint32_t counter) {
    if (chooses_all()) return true;
    const auto [verdict, is_new] = counters_.try_emplace(counter, false);
    if (!is_new) return verdict->second;
    for (auto& pattern : patterns_) {
      if (counter_matches(pattern.text, counter_name(device, counter))) pattern.used = verdict->second = true;
    }
    return verdict->second;
  }

  bool chooses(const StreamType& stream) {
    bool chosen = chooses_all();
    for (auto& pattern : patterns_) {
      if (counter_matches(pattern.text, stream.name)) pattern.used = chosen = true;
    }
    return chosen;
  }

  // One for each pattern that has chosen nothing, with near names from the input. `scope` is what was searched.
  std::vector<std::string> warnings(Input& input, const std::string& scope) const {
    std::vector<std::string> warnings;
    for (const auto& pattern : patterns_) {
      if (!pattern.used) warnings.push_back(unused_pattern_warning(pattern.text, input, scope));
    }
    return warnings;
  }

 private:
  struct Pattern {
    std::string text;
    bool used = false;
  };
  struct Verdict {
    const EventFormat* format = nullptr;
    bool chosen = false;
  };

  std::vector<Pattern> patterns_;
  std::vector<Verdict> formats_;  // By ID.
  std::map<std::uint32_t, bool> counters_;
};

// Says of replay's lines which device they are from.
class DeviceLabels {
 public:
  DeviceLabels(const SharedAxis& axis, bool json) : json_{json} {
    std::size_t width = 0;
    for (const auto& member : axis.members()) {
      labels_.push_back(json ? json_string(member.label) : printable(member.label));
      width = std::max(width, labels_.back().size());
    }
    if (json) return;
    for (std::size_t i = 0; i < labels_.size(); ++i) {
      labels_[i] = fmt::format("{:<{}} ", labels_[i], width);
      heading_ += fmt::format("# {} {}\n", labels_[i], placement_text(axis.members()[i]));
    }
    if (const auto bound_ns = pair_bound_ns(axis)) {
      heading_ +=
          fmt::format("# Two devices' lines are in their true order if more than {} apart.\n", bound_text(*bound_ns));
    }
  }

  // In text, comment lines that state the bounds.
  const std::string& heading() const { return heading_; }
  // `lines` are what a printer made of the record.
  void append(const SharedAxis::Placed& placed, std::string_view lines, std::string& out) const {
    const auto& label = labels_[placed.member];
    if (json_) {
      lines.remove_suffix(std::string_view{"}\n"}.size());
      fmt::format_to(std::back_inserter(out), "{},\"device\":{},\"device_time_ns\":{},\"bound_ns\":{}}}\n", lines,
                     label, placed.own_time_ns, placed.bound_ns ? std::to_string(*placed.bound_ns) : "null");
      return;
    }
    // On every line, so that a marker of several lines cannot pass for another device's.
    while (!lines.empty()) out.append(label).append(take_until(lines, '\n')).push_back('\n');
  }

 private:
  bool json_;
  std::vector<std::string> labels_;
  std::string heading_;
};

TimeRange chosen_time(const ReplayOptions& options) {
  const TimeRange time{options.from_ns.value_or(0), options.to_ns.value_or(UINT64_MAX)};
  return options.json ? time : widened_to_printed(time);
}

std::unique_ptr<ReplayPrinter> printer_for(const ReplayOptions& options) {
  return options.json ? json_printer() : text_printer();
}

class Replayer final : public Observer {
 public:
  // Takes a record's lines in place of `out`, for an input whose records come with other times than its own.
  using Relay = std::function<void(std::string_view lines)>;

  Replayer(Pass& pass, const ReplayOptions& options, Writer& out, Relay relay = {})
      : pass_{pass},
        input_{pass.input()},
        options_{options},
        out_{out},
        relay_{std::move(relay)},
        time_{chosen_time(options)},
        choice_{options.events},
        enums_{options.symbols, pass.machine(), input_, [this] { catch_up(); }},
        printer_{printer_for(options)} {
    pass.attach(*this);
    if (relay_ || !options.two_threads) return;
    thread_ = std::make_unique<PrintingThread>(printer_for(options), input_.kernel_symbols(), out);
    input_.call_before_change([this] { catch_up(); });
  }
  ~Replayer() override { input_.call_before_change({}); }

  Need need() const override { return {.time = time_}; }

  void on_record(const Record&) override {
    if (thread_ ? thread_->closed() : out_.closed()) pass_.stop();
  }

  void on_event(const Record& record, const TraceEvent& traced) override {
    if (!time_.overlaps(record.time_ns, record.time_ns)) return;
    const EventWithFormat event = look_up(traced.payload);
    const Task& task = pass_.task();
    if (!will_show(event.format != nullptr ? choice_.chooses(*event.format) : choice_.chooses_all(), record, task)) {
      return;
    }
    enums_.complete_format_of(event.payload);
    if (thread_) return thread_->add_event(record, task, event);
    if (!printer_->print_event(record, task, event, relay_ ? lines_ : out_.buffer())) ++damaged_;
    relay_ ? send_lines() : out_.flush_if_full();
  }

  void on_sample(const Record& record, const Sample& sample) override {
    if (!time_.overlaps(record.time_ns, record.time_ns)) return;
    std::optional<EventWithFormat> tracepoint;
    if (!sample.tracepoint.empty()) tracepoint = look_up(sample.tracepoint);
    const bool by_counter = choice_.chooses_counter(input_.device(), sample.counter);
    const bool by_format = tracepoint && tracepoint->format != nullptr && choice_.chooses(*tracepoint->format);
    const Task& task = pass_.task();
    if (!will_show(by_counter || by_format, record, task)) return;
    if (tracepoint && thread_ && thread_->holds_events()) thread_->catch_up();  // The catalog prints one at a time.
    enums_.complete_format_of(sample.tracepoint);

    read_call_chain(sample, input_.device().byte_order, call_chain_);
    const auto counter = counter_name(input_.device(), sample.counter);
    const auto name = name_at(task.pid, sample.mode, sample.address);
    const Stack& stack = pass_.unwind();
    name_frames(stack, task.pid);
    const auto missing = name_at(task.pid, CpuMode::user, stack.unchecked_caller).file;
    const ReplaySample shown{sample,  counter,   name,    call_chain_,        tracepoint,
                             frames_, stack.cut, missing, stack.reaches_entry};
    if (!printer_->print_sample(record, task, shown, lines_)) ++damaged_;
    send_lines();
  }

  // Nothing says whose events were lost, or which, so -e and --pid hide no loss.
  void on_loss(const Record& record, const Loss& loss) override {
    if (options_.cpu && record.cpu && record.cpu != options_.cpu) return;
    if (!time_.overlaps(loss.since_ns.value_or(record.time_ns), record.time_ns)) return;
    printer_->print_loss(record, loss, lines_);
    send_lines();
  }

  void on_data(const Record& record, const StreamData& data) override {
    if (!time_.overlaps(record.time_ns, record.time_ns)) return;
    if (!will_show(choice_.chooses(*data.stream), record, {})) return;
    printer_->print_data(record, data, lines_);
    send_lines();
  }

  void finish() {
    if (thread_) {
      thread_->catch_up();
      damaged_ += thread_->damaged();
    }
    out_.flush();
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
    add_warnings(warnings, pass_.naming_warnings());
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

  EventWithFormat look_up(ByteView payload) {
    const EventFormat* format = input_.format_of(payload);
    if (format == nullptr) ++without_format_;
    return {payload, input_.catalog(), format};
  }

  CodeName name_at(std::optional<std::int32_t> pid, CpuMode mode, std::optional<TargetAddress> address) {
    return pass_.name(locate(pass_.machine(), pid, mode, address));
  }

  void name_frames(const Stack& stack, std::optional<std::int32_t> pid) {
    frames_.clear();
    auto method = stack.methods.begin();
    for (const auto& frame : stack.frames) {
      const auto location = locate(pass_.machine(), pid, frame.mode, frame.instruction());
      auto& shown = frames_.emplace_back(ReplayFrame{frame, pass_.name(location), pass_.source(location), {}});
      shown.name.offset += value_of(frame.address) - value_of(frame.instruction());
      if (frame.mode == CpuMode::user && method != stack.methods.end()) shown.method = *method++;
    }
  }

  void send_lines() {
    if (relay_) {
      relay_(lines_);
    } else {
      thread_ ? thread_->add_lines(lines_) : out_.write(lines_);
    }
    lines_.clear();
  }

  Pass& pass_;
  Input& input_;
  const ReplayOptions& options_;
  Writer& out_;
  Relay relay_;
  TimeRange time_;
  ChosenEvents choice_;
  VmlinuxEnums enums_;
  std::unique_ptr<ReplayPrinter> printer_;
  std::unique_ptr<PrintingThread> thread_;  // Null on one thread.
  std::string lines_;
  std::vector<StackFrame> call_chain_;
  std::vector<ReplayFrame> frames_;
  std::uint64_t shown_ = 0;
  std::uint64_t passed_over_ = 0;
  std::uint64_t without_format_ = 0;
  std::uint64_t damaged_ = 0;
};

}  // namespace

std::vector<std::string> replay(Input& input, const ReplayOptions& options, Writer& out) {
  Pass pass{input, {options.symbols, options.unwind}};
  Replayer replayer{pass, options, out};
  pass.run();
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
  std::deque<Pass> passes;
  std::deque<Replayer> replayers;
  for (const auto& member : axis.members()) {
    Pass& pass = passes.emplace_back(member.input, StackOptions{options.symbols, options.unwind});
    replayers.emplace_back(pass, options, out, relay);
  }
  while (!out.closed() && (placed = axis.next()) != nullptr) passes[placed->member].take(placed->record);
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
