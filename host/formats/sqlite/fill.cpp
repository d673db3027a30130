#include "host/formats/sqlite/fill.hpp"

#include <fmt/core.h>

#include "host/decode/perf/data_source.hpp"
#include "host/formats/export/export.hpp"
#include "host/formats/sqlite/derived_tables.hpp"
#include "host/formats/sqlite/rows.hpp"
#include "host/model/record.hpp"
#include "host/output/warnings.hpp"
#include "host/pass/sample_filter.hpp"
#include "host/pass/timeline/builder.hpp"
#include "host/pass/vmlinux_enums.hpp"
#include "host/pass/waits.hpp"

namespace sonde {
namespace sql {
namespace {

// Writes each record's row as it comes, and at the end the tables that take the whole recording.
class TableExporter final : public Exporter {
 public:
  TableExporter(Pass& pass, Filling& filling, const StackOptions& options) : pass_{pass}, filling_{filling} {
    const TableDemand& demand = filling.demand;
    if (needs_timeline(demand)) pass.attach(timeline_.emplace(pass.input(), pass.machine()));
    if (waits_.is_wanted()) pass.attach(wait_tracker_);
    if (demand.has("maps")) maps_.emplace(pass, std::nullopt);
    if (of_events_.text || of_samples_.text) enums_.emplace(options.symbols, pass.machine(), pass.input());
    pass.attach(*this);
  }

  Need need() const override { return {.only_counts = !wants_stacks_ && !reads_events_ && !samples_.is_wanted()}; }

  void on_event(const Record& record, const TraceEvent& event) override {
    const auto thread = thread_of(record);
    if (!reads_events_) return;
    const Task& task = pass_.task();
    if (of_events_.text) enums_->complete_format_of(event.payload);
    const auto values = columns_.read(event.payload, of_events_);
    events_.add(pass_.summary().events - 1, record.time_ns, record.cpu, task.pid, task.tid, task.comm, thread,
                values.system, values.event, values.fields, values.text);
  }

  void on_sample(const Record& record, const Sample& sample) override {
    const std::uint64_t id = pass_.summary().samples - 1;
    const auto thread = thread_of(record);
    const Task& task = pass_.task();
    std::optional<std::uint32_t> stack;
    if (wants_stacks_) {
      stack = pass_.stack_number();
      if (*stack == stack_samples_.size()) stack_samples_.push_back(0);
      ++stack_samples_[*stack];
    }
    if (sample.leaves_cpu && waits_.is_wanted() && SampleFilter{}.chooses(record, sample, task, pass_.device())) {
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
                 counter_name(pass_.device(), sample.counter), sample.period,
                 null_if_empty(sample.mode == CpuMode::unknown ? "" : name_of(sample.mode)), sample.address, stack,
                 sample.leaves_cpu, sample.memory.address, source, sample.memory.weight, values.fields, values.text);
  }

  void on_loss(const Record& record, const Loss& loss) override {
    const StreamType& type = loss.type();
    losses_.add(loss.since_ns, record.time_ns, record.cpu, type.name, name_of(loss.cause), loss.count, type.units);
  }

  void on_end(const ReadStatus&) override {
    if (maps_) write_maps(filling_, maps_->finish());
  }

  Filled finish(const std::function<void(const std::string&)>& show_progress) {
    Filled filled{pass_.summary(), loss_sentences(pass_.summary().losses)};
    if (!need().only_counts) notes_.append_to(filled.warnings);  // Else they count only what happened to be read.
    add_warnings(filled.warnings, columns_.warnings());
    if (timeline_) {
      show_progress("storing the timeline");
      const Timeline timeline = timeline_->finish();
      write_timeline(filling_, timeline);
      if (timeline.missing_switches > 0) {
        filled.warnings.push_back(fmt::format("switches that are missing, which leaves the slices beside them open: {}",
                                              timeline.missing_switches));
      }
    }
    if (wants_stacks_) {
      show_progress("naming the stacks");
      const NamedStacks& named = pass_.named_stacks();
      write_stacks(filling_, named);
      add_warnings(filled.warnings, stack_caveats(named, stack_samples_));
    } else if (enums_) {
      add_warnings(filled.warnings, enums_->warnings());
    }
    return filled;
  }

 private:
  // Asked for every event and sample, wanted or not, so that a thread has the same ID in every query.
  std::optional<Timeline::ThreadIndex> thread_of(const Record& record) {
    return timeline_ && record.tid ? std::optional{timeline_->thread(*record.tid)} : std::nullopt;
  }

  void add_wait(const Wait& wait) {
    constexpr std::array ends{"resumed", "lost_data", "recording"};
    waits_.add(wait.tag, wait.from_ns, wait.to_ns, wait.to_ns - wait.from_ns,
               ends.at(static_cast<std::size_t>(wait.end)));
  }

  EventColumns::Wanted wanted_of(std::string_view table) const {
    return {filling_.demand.has(table, "fields"), filling_.demand.has(table, "text")};
  }

  Pass& pass_;
  Filling& filling_;
  TableWriter events_{filling_, "events"};
  TableWriter samples_{filling_, "samples"};
  TableWriter waits_{filling_, "waits"};
  TableWriter losses_{filling_, "losses"};
  EventColumns columns_{filling_, pass_.input()};
  bool wants_stacks_ = needs_stacks(filling_.demand);
  bool reads_events_ = events_.is_wanted() || filling_.demand.has("formats");
  EventColumns::Wanted of_events_ = wanted_of("events");
  EventColumns::Wanted of_samples_ = wanted_of("samples");
  WaitTracker wait_tracker_{[this](const Wait& wait) { add_wait(wait); }};
  std::optional<TimelineBuilder> timeline_;
  std::optional<MapCollector> maps_;
  std::optional<VmlinuxEnums> enums_;
  std::vector<std::uint64_t> stack_samples_;  // By stack.
};

}  // namespace

Filled fill_database(Database& database, const TableDemand& demand, Input& input, const StackOptions& options,
                     const std::function<void(const std::string&)>& show_progress) {
  database.run("BEGIN");
  Filling filling{database, demand};
  // A query that names no code has no use for a sysroot, sound or not.
  Pass pass = needs_stacks(demand) ? Pass{input, options} : Pass{input};
  TableExporter tables{pass, filling, options};
  pass.run();
  Filled filled = tables.finish(show_progress);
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

}  // namespace sql

ExportResult export_sqlite(const ExportJob& job) {
  auto database = sql::Database::for_writing(job.path);
  sql::create_schema(database);
  auto filled = sql::fill_database(database, sql::TableDemand::everything(), job.sources.front().input, job.stacks,
                                   job.show_progress);
  return {count_text(filled.summary.events, "events") + " and " + count_text(filled.summary.samples, "samples"),
          std::move(filled.warnings)};
}

}  // namespace sonde
