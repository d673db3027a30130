#include "host/formats/sqlite/fill.hpp"

#include <fmt/core.h>

#include "host/decode/perf/data_source.hpp"
#include "host/formats/sqlite/derived_tables.hpp"
#include "host/model/record.hpp"
#include "host/formats/sqlite/rows.hpp"
#include "host/output/warnings.hpp"
#include "host/pass/sample_filter.hpp"
#include "host/pass/timeline/builder.hpp"
#include "host/pass/vmlinux_enums.hpp"
#include "host/pass/waits.hpp"

namespace sonde::sql {
namespace {

// Writes the rows of the records that are read through it, so that one reading also serves map_history().
class RecordTables final : public Input {
 public:
  RecordTables(Filling& filling, Input& input, const StackOptions& options) : filling_{filling}, input_{input} {
    const Demand& demand = filling.demand;
    if (needs_timeline(demand)) timeline_.emplace(input, machine_);
    if (of_events_.text || of_samples_.text) enums_.emplace(options.symbols, machine_, input);
    if (needs_stacks(demand)) stacks_.emplace(options, machine_, input);
    if (!timeline_ && !stacks_ && !reads_events_ && !samples_.is_wanted() && !waits_.is_wanted() &&
        !demand.has("maps")) {
      input.need_only({.only_counts = true});
    }
  }

  std::string_view format_name() const override { return input_.format_name(); }

  const Record* next() override {
    const Record* record = input_.next();
    if (record != nullptr) add(*record);
    return record;
  }

  Filled finish(const std::function<void(const std::string&)>& show_progress) {
    summary_.add(input_.skipped());
    Filled filled{summary_, loss_sentences(summary_.losses)};
    add_warnings(filled.warnings, columns_.warnings());
    wait_tracker_.on_end(input_.status());
    if (timeline_) {
      show_progress("storing the timeline");
      const Timeline timeline = timeline_->finish();
      write_timeline(filling_, timeline);
      if (timeline.missing_switches > 0) {
        filled.warnings.push_back(fmt::format("switches that are missing, which leaves the slices beside them open: {}",
                                              timeline.missing_switches));
      }
    }
    if (stacks_) {
      show_progress("naming the stacks");
      NamedStacks named = stacks_->name_all();
      write_stacks(filling_, named);
      add_warnings(filled.warnings, stack_caveats(std::move(named), stack_samples_));
    } else if (enums_) {
      add_warnings(filled.warnings, enums_->warnings());
    }
    return filled;
  }

 private:
  void add(const Record& record) {
    summary_.add(record);
    machine_.apply(record);
    if (timeline_) timeline_->observe(record);
    if (waits_.is_wanted()) wait_tracker_.observe(record);
    if (const auto* event = std::get_if<TraceEvent>(&record.body)) {
      add_event(record, *event);
    } else if (const auto* sample = std::get_if<Sample>(&record.body)) {
      add_sample(record, *sample);
    } else if (const auto* loss = std::get_if<Loss>(&record.body)) {
      losses_.add(loss->since_ns, record.time_ns, record.cpu, loss->type().name, name_of(loss->cause), loss->count,
                  loss->type().units);
    }
  }

  // Asked for every event and sample, wanted or not, so that a thread has the same ID in every query.
  std::optional<Timeline::ThreadIndex> thread_of(const Record& record) {
    return timeline_ && record.tid ? std::optional{timeline_->thread(*record.tid)} : std::nullopt;
  }

  void add_event(const Record& record, const TraceEvent& event) {
    const auto thread = thread_of(record);
    if (!reads_events_) return;
    const Task task = machine_.task_of(record);
    if (of_events_.text) enums_->complete_format_of(event.payload);
    const auto values = columns_.read(event.payload, of_events_);
    events_.add(summary_.events - 1, record.time_ns, record.cpu, task.pid, task.tid, task.comm, thread, values.system,
                values.event, values.fields, values.text);
  }

  void add_sample(const Record& record, const Sample& sample) {
    const std::uint64_t id = summary_.samples - 1;
    const auto thread = thread_of(record);
    const Task task = machine_.task_of(record);
    std::optional<std::uint32_t> stack;
    if (stacks_) {
      stack = stacks_->add(sample, task.pid);
      if (*stack == stack_samples_.size()) stack_samples_.push_back(0);
      ++stack_samples_[*stack];
    }
    if (sample.leaves_cpu && waits_.is_wanted() && SampleFilter{}.chooses(record, sample, task, input_.device())) {
      if (id > UINT32_MAX) throw SetupError{"the table of waits holds 2^32 samples at most", "use 'sonde report'"};
      wait_tracker_.begin(*task.tid, record.time_ns, static_cast<std::uint32_t>(id));
    }
    if (of_samples_.text) enums_->complete_format_of(sample.tracepoint);
    const auto values =
        sample.tracepoint.empty() ? EventColumns::Values{} : columns_.read(sample.tracepoint, of_samples_);
    if (!samples_.is_wanted()) return;
    std::optional<std::string> source;
    if (sample.memory.source) source = data_source_text(decode_data_source(*sample.memory.source));
    samples_.add(id, record.time_ns, record.cpu, task.pid, task.tid, task.comm, thread,
                 counter_name(input_.device(), sample.counter), sample.period,
                 null_if_empty(sample.mode == CpuMode::unknown ? "" : name_of(sample.mode)), sample.address, stack,
                 sample.leaves_cpu, sample.memory.address, source, sample.memory.weight, values.fields, values.text);
  }

  void add_wait(const Wait& wait) {
    constexpr std::array ends{"resumed", "lost_data", "recording"};
    waits_.add(wait.tag, wait.from_ns, wait.to_ns, wait.to_ns - wait.from_ns,
               ends.at(static_cast<std::size_t>(wait.end)));
  }

  EventColumns::Wanted wanted_of(std::string_view table) const {
    return {filling_.demand.has(table, "fields"), filling_.demand.has(table, "text")};
  }

  Filling& filling_;
  Input& input_;
  Machine machine_;
  Summary summary_;
  TableWriter events_{filling_, "events"};
  TableWriter samples_{filling_, "samples"};
  TableWriter waits_{filling_, "waits"};
  TableWriter losses_{filling_, "losses"};
  EventColumns columns_{filling_, input_};
  bool reads_events_ = events_.is_wanted() || filling_.demand.has("formats");
  EventColumns::Wanted of_events_ = wanted_of("events");
  EventColumns::Wanted of_samples_ = wanted_of("samples");
  WaitTracker wait_tracker_{[this](const Wait& wait) { add_wait(wait); }};
  std::optional<TimelineBuilder> timeline_;
  std::optional<StackCollector> stacks_;
  std::optional<VmlinuxEnums> enums_;
  std::vector<std::uint64_t> stack_samples_;  // By stack.
};

}  // namespace

Filled fill_database(Database& database, const Demand& demand, Input& input, const StackOptions& options,
                     const std::function<void(const std::string&)>& show_progress) {
  database.run("BEGIN");
  Filling filling{database, demand};
  RecordTables records{filling, input, options};
  if (demand.has("maps")) {
    write_maps(filling, map_history(records, std::nullopt));
  } else {
    while (records.next() != nullptr) {
    }
  }
  Filled filled = records.finish(show_progress);
  write_device(filling, input, filled.summary);
  if (filling.wide_numbers > 0) {
    filled.warnings.push_back(fmt::format(
        "values of 2^63 or more, which are stored as hex text that compares rightly but is 0 in arithmetic: {}",
        filling.wide_numbers));
  }
  TableWriter warnings{filling, "warnings"};
  for (const auto& warning : filled.warnings) warnings.add(warning);
  for (const auto& warning : input_warnings(input)) warnings.add(warning);
  database.run("COMMIT");
  return filled;
}

}  // namespace sonde::sql
