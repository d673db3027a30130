#include "host/formats/sqlite/fill.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "host/decode/perf/data_source.hpp"
#include "host/formats/export/export.hpp"
#include "host/formats/sqlite/rows.hpp"
#include "host/model/record.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"
#include "host/pass/map_history.hpp"
#include "host/pass/sample_filter.hpp"
#include "host/pass/timeline/builder.hpp"
#include "host/pass/timeline/timeline.hpp"
#include "host/pass/vmlinux_enums.hpp"
#include "host/pass/waits.hpp"

namespace sonde {
namespace sql {
namespace {

// The tables that are known only once the whole recording has been read. An ID is an index.

template <class Value>
std::optional<Value> only_if(bool condition, const Value& value) {
  return condition ? std::optional{value} : std::nullopt;
}

template <class Reason>
std::optional<std::string_view> reason_name(const std::optional<Reason>& reason) {
  return reason ? std::optional{describe(*reason).name} : std::nullopt;
}

// Calls `write` with the columns that every table of spans opens with, and the row.
template <class Row, class Write>
void for_each_span(const std::vector<Row>& rows, const Write& write) {
  std::size_t id = 0;
  for (const Row& row : rows) {
    write(std::tuple{id++, row.from_ns, row.to_ns, row.to_ns - row.from_ns, row.is_open, row.crosses_loss}, row);
  }
}

void write_frames(TableWriter& frames, std::size_t stack_id, const PlaceStack& stack, const NamedStacks& named) {
  std::uint32_t depth = 0;
  for (const std::uint32_t index : stack.places) {
    const Place& place = named.places[index];
    const auto position = only_if(place.position.has_value(), TargetAddress{place.position.value_or(0)});
    for (std::size_t i = place.frames.size(); i-- > 0;) {
      const Function& function = named.functions[place.frames[i].function];
      const SourceLine& source = place.lines[i];
      frames.add(stack_id, depth++, function.label, function.file, position, function.kind == Function::Kind::kernel,
                 place.frames[i].inlined, null_if_empty(named.source_files[source.file]),
                 only_if(source.line != 0, source.line), reason_name(function.reason), function.unverified);
    }
  }
}

bool needs_timeline(const TableDemand& demand) {
  constexpr std::array tables{"threads", "slices", "delays", "interrupts", "markers", "levels"};
  return demand.has("events", "thread_id") || demand.has("samples", "thread_id") ||
         std::ranges::any_of(tables, [&](const char* table) { return demand.has(table); });
}

void write_timeline(Filling& filling, const Timeline& timeline) {
  const auto thread = [&](Timeline::ThreadIndex index) {
    const Timeline::Thread& row = timeline.threads[index];
    return std::tuple{index, row.pid, row.tid, null_if_empty(row.name)};
  };
  const auto text = [&](Timeline::TextIndex index) { return null_if_empty(timeline.texts[index]); };

  TableWriter threads{filling, "threads"};
  for (Timeline::ThreadIndex index = 0; index < timeline.threads.size(); ++index) threads.add(thread(index));

  TableWriter slices{filling, "slices"};
  for_each_span(timeline.slices, [&](const auto& span, const Timeline::Slice& row) {
    slices.add(span, row.cpu, thread(row.thread), row.priority, text(row.end_state));
  });

  TableWriter delays{filling, "delays"};
  for_each_span(timeline.delays, [&](const auto& span, const Timeline::Delay& row) {
    delays.add(span, row.cpu, thread(row.thread), row.priority, row.is_wake_up ? "wake_up" : "preempted", row.waker,
               row.waker_cpu, row.woken_by_interrupt, row.waker_interrupt);
  });

  TableWriter interrupts{filling, "interrupts"};
  for_each_span(timeline.interrupts, [&](const auto& span, const Timeline::Interrupt& row) {
    interrupts.add(span, row.cpu, name_of(row.kind), row.number, text(row.name));
  });

  TableWriter markers{filling, "markers"};
  for_each_span(timeline.markers, [&](const auto& span, const Timeline::Marker& row) {
    markers.add(span, thread(row.thread), timeline.texts[row.name], row.depth, row.is_instant);
  });

  TableWriter levels{filling, "levels"};
  for (const Timeline::Level& row : timeline.levels) {
    constexpr std::array kinds{"frequency_khz", "idle_state", "marker"};
    const bool is_marker = row.kind == Timeline::Level::Kind::marker;
    levels.add(row.time_ns, kinds.at(static_cast<std::size_t>(row.kind)), only_if(!is_marker, row.cpu),
               only_if(is_marker, row.thread), text(row.name), row.value);
  }
}

bool needs_stacks(const TableDemand& demand) {
  return demand.has("stacks") || demand.has("frames") || demand.has("samples", "stack_id");
}

void write_stacks(Filling& filling, const NamedStacks& named) {
  TableWriter stacks{filling, "stacks"};
  TableWriter frames{filling, "frames"};
  std::vector<std::string> labels;
  labels.reserve(named.functions.size());
  for (const Function& function : named.functions) labels.push_back(folded_name(function.label));
  const bool wants_folded = filling.demand.has("stacks", "folded");
  std::vector<NamedFrame> path;
  std::string folded;
  for (std::size_t id = 0; id < named.stacks.size(); ++id) {
    const PlaceStack& stack = named.stacks[id];
    if (wants_folded) named.frames_of(stack, path);
    folded.clear();
    for (const NamedFrame& frame : path) folded.append(folded.empty() ? "" : ";").append(labels[frame.function]);
    const Function& innermost = named.functions[named.places[stack.places.front()].frames.front().function];
    stacks.add(id, innermost.label, innermost.file, folded, reason_name(stack.cut), stack.reaches_entry);
    if (frames.is_wanted()) write_frames(frames, id, stack, named);
  }
}

void write_maps(Filling& filling, const MapHistory& history) {
  TableWriter maps{filling, "maps"};
  for (const SeenMap& map : history.maps) {
    const MapFacts& facts = map.facts;
    maps.add(map.time_ns, map.pid, map.comm, facts.start, facts.end,
             only_if(facts.end >= facts.start, value_of(facts.end) - value_of(facts.start)),
             TargetAddress{facts.offset}, facts.name.path, facts.name.deleted, facts.executable, facts.major,
             facts.minor, facts.inode, facts.generation, null_if_empty(facts.build_id), facts.synthesized, map.file);
  }
}

void write_device(Filling& filling, const Input& input, const Summary& summary) {
  const Device& device = input.device();
  const auto word_size = only_if(device.word_size.has_value(), static_cast<int>(device.word_size.value_or(WordSize{})));
  TableWriter{filling, "device"}.add(schema_version, input.format_name(), null_if_empty(device.arch), word_size,
                                     device.byte_order == std::endian::big ? "big" : "little", device.page_size,
                                     device.cpus, null_if_empty(device.hostname), null_if_empty(device.kernel_release),
                                     null_if_empty(device.recorder), null_if_empty(device.clock), device.wall_offset_ns,
                                     summary.first_time_ns, summary.last_time_ns, summary.events, summary.samples,
                                     summary.losses.known_count(), summary.losses.exact(), input.status().complete);
}

// Writes each record's row as it comes, and at the end the tables that take the whole recording.
class TableExporter final : public Exporter {
 public:
  TableExporter(Pass& pass, Filling& filling, const EventTarget& target, const StackOptions& options)
      : pass_{pass}, filling_{filling}, target_{target} {
    const TableDemand& demand = filling.demand;
    if (needs_timeline(demand)) pass.attach(timeline_.emplace(pass.input(), pass.machine()));
    if (waits_.is_wanted()) pass.attach(wait_tracker_);
    if (demand.has("maps")) maps_.emplace(pass, std::nullopt);
    if (wants_event_text_ || of_samples_.text) enums_.emplace(options.symbols, pass.machine(), pass.input());
    pass.attach(*this);
  }

  Need need() const override { return {.only_counts = !wants_stacks_ && !reads_events_ && !samples_.is_wanted()}; }

  void on_event(const Record& record, const TraceEvent& event) override {
    const auto thread = thread_of(record);
    if (!reads_events_) return;
    if (wants_event_text_) enums_->complete_format_of(event.payload);
    events_.add(record, event.payload, thread);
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
    const auto* kind = sample.tracepoint.empty() ? nullptr : columns_.kind_of_sample(sample.tracepoint);
    const auto values = kind != nullptr ? columns_.read(*kind, sample.tracepoint, of_samples_) : EventColumns::Values{};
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
    Filled filled{pass_.summary(), loss_sentences(pass_.summary().losses), columns_.event_names()};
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

  Pass& pass_;
  Filling& filling_;
  const EventTarget& target_;
  TableWriter samples_{filling_, "samples"};
  TableWriter waits_{filling_, "waits"};
  TableWriter losses_{filling_, "losses"};
  EventColumns columns_{filling_, pass_.input(), target_.selection.fields};
  EventWriter events_{filling_, pass_, columns_, target_};
  bool wants_stacks_ = needs_stacks(filling_.demand);
  bool reads_events_ = events_.is_wanted() || filling_.demand.has("formats");
  bool wants_event_text_ = filling_.demand.has("events", "text");
  EventColumns::Wanted of_samples_{filling_.demand.has("samples", "fields"), filling_.demand.has("samples", "text")};
  WaitTracker wait_tracker_{[this](const Wait& wait) { add_wait(wait); }};
  std::optional<TimelineBuilder> timeline_;
  std::optional<MapCollector> maps_;
  std::optional<VmlinuxEnums> enums_;
  std::vector<std::uint64_t> stack_samples_;  // By stack.
};

}  // namespace

Filled fill_database(Database& database, const TableDemand& demand, const EventTarget& events, Input& input,
                     const StackOptions& options, const std::function<void(const std::string&)>& show_progress) {
  database.run("BEGIN");
  Filling filling{database, demand};
  // A query that names no code has no use for a sysroot, sound or not.
  Pass pass = needs_stacks(demand) ? Pass{input, options} : Pass{input};
  TableExporter tables{pass, filling, events, options};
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
  auto filled = sql::fill_database(database, sql::TableDemand::everything(), {}, job.sources.front().input, job.stacks,
                                   job.show_progress);
  return {count_text(filled.summary.events, "events") + " and " + count_text(filled.summary.samples, "samples"),
          std::move(filled.warnings)};
}

}  // namespace sonde
