#include "host/formats/export/export.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "common/base/error.hpp"
#include "host/formats/pprof/writer.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"
#include "host/pass/sample_filter.hpp"
#include "host/pass/waits.hpp"
#include "host/pass/weights.hpp"

namespace sonde::pprof {
namespace {

using CounterKey = std::pair<std::uint32_t, bool>;  // Sample::counter, and whether it is timed.

struct Counter {
  Weight weight;  // Its amount is the sum of the periods, or of the waits.
  Periods periods;
  bool lacks_period = false;
  std::size_t column = 0;  // Of its samples. That of their amounts follows.
};

// The samples of one counter that share their thread and stack.
struct Key {
  CounterKey counter;
  std::optional<std::int32_t> pid;
  std::optional<std::int32_t> tid;
  std::optional<std::string> comm;
  std::uint32_t stack = 0;
  friend auto operator<=>(const Key&, const Key&) = default;
};

std::int64_t clamped(std::uint64_t number) {
  return static_cast<std::int64_t>(std::min<std::uint64_t>(number, INT64_MAX));
}

void write_type(ProfileField field, std::string_view name, std::string_view unit, ProfileFile& out) {
  out.add_message<ValueTypeField>(field, [&](auto& message) {
    message.add_int64(ValueTypeField::type, out.text(name));
    message.add_int64(ValueTypeField::unit, out.text(unit));
  });
}

class Exporter {
 public:
  Exporter(Input& input, const StackOptions& options) : input_{input}, collector_{options, machine_, input} {}

  void add(const Record& record) {
    summary_.add(record);
    machine_.apply(record);
    waits_.observe(record);
    code_.apply(record, machine_);
    const auto* sample = std::get_if<Sample>(&record.body);
    if (sample == nullptr) return;
    const Task task = machine_.task_of(record);
    if (!SampleFilter{}.chooses(record, *sample, task, input_.device())) {
      return notes_.count("samples", "left out of the time off the CPU: the idle task waits for nothing");
    }
    const Key key{{sample->counter, sample->leaves_cpu},
                  task.pid,
                  task.tid,
                  std::optional<std::string>{task.comm},
                  collector_.add(*sample, task.pid)};
    const std::uint32_t index = keys_.intern(key);
    if (index == weights_.size()) weights_.emplace_back();
    Counter& counter = counters_[key.counter];
    if (sample->leaves_cpu) return waits_.begin(*task.tid, record.time_ns, index);
    weights_[index] += {sample->period.value_or(0), 1};
    counter.periods.add(period_of(*sample));
    counter.lacks_period = counter.lacks_period || !sample->period;
  }

  ExportResult write(ProfileFile& out) {
    waits_.on_end(input_.status());
    NamedStacks named = collector_.name_all();
    const auto keys = keys_.take();
    std::vector<std::uint64_t> stack_samples(named.stacks.size());
    std::uint64_t samples = 0;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      counters_[keys[i].counter].weight += weights_[i];
      stack_samples[keys[i].stack] += weights_[i].samples;
      samples += weights_[i].samples;
    }
    write_types(out);
    code_.write(named, stack_samples, machine_.files(), out);
    for (std::size_t i = 0; i < keys.size(); ++i) write_sample(keys[i], weights_[i], named, out);
    write_times(out);

    ExportResult result{count_text(samples, "samples"), loss_sentences(summary_.losses)};
    notes_.count("events", "left out: pprof holds only samples", summary_.events);
    notes_.append_to(result.warnings);
    add_warnings(result.warnings, stack_caveats(std::move(named), stack_samples));
    for (const auto& comments : {result.warnings, input_warnings(input_)}) {
      for (const auto& comment : comments) out.add_number(ProfileField::comment, out.text(comment));
    }
    return result;
  }

  bool has_samples() const { return !weights_.empty(); }

 private:
  void add_wait(const Wait& wait) {
    weights_[wait.tag] += {wait.to_ns - wait.from_ns, 1};
    if (wait.end != Wait::End::resumed)
      notes_.count("waits", "without a recorded end: counted only as far as is known");
  }

  // The default is what `sonde report` shows first.
  void write_types(ProfileFile& out) {
    std::set<std::string> taken;
    for (auto& [key, counter] : counters_) {
      const bool timed = key.second;
      const std::string own_name = timed ? "off-cpu" : counter_name(input_.device(), key.first);
      const std::string name = taken.insert(own_name).second ? own_name : fmt::format("{}#{}", own_name, key.first);
      const bool is_time = timed || name.starts_with("cpu-clock") || name.starts_with("task-clock");
      const std::string_view unit = is_time ? "nanoseconds" : "count";
      const std::string count_name = name + (timed ? "_waits" : "_samples");
      counter.column = columns_;
      columns_ += counter.lacks_period ? 1 : 2;
      write_type(ProfileField::sample_type, count_name, "count", out);
      if (!counter.lacks_period) write_type(ProfileField::sample_type, name, unit, out);
      if (counter.weight.amount > INT64_MAX)
        notes_.count("counters", "with periods that add up to more than pprof can hold");
      if (counter.column != 0) continue;

      const bool by_amount = !counter.lacks_period && (timed || counter.periods.vary());
      out.add_number(ProfileField::default_sample_type, out.text(by_amount ? name : count_name));
      if (timed || counter.lacks_period) continue;
      write_type(ProfileField::period_type, name, unit, out);
      out.add_number(ProfileField::period, clamped(counter.weight.amount / counter.weight.samples));
    }
  }

  void write_sample(const Key& key, const Weight& weight, const NamedStacks& named, ProfileFile& out) const {
    if (weight.samples == 0) return;
    const Counter& counter = counters_.at(key.counter);
    std::vector<std::int64_t> values(columns_);
    values[counter.column] = clamped(weight.samples);
    if (!counter.lacks_period) values[counter.column + 1] = clamped(weight.amount);
    const auto locations = CodeTables::locations_of(named, named.stacks[key.stack]);
    out.add_message<SampleField>(ProfileField::sample, [&](auto& message) {
      message.add_packed_uint64(SampleField::location_id, locations.begin(), locations.end());
      message.add_packed_int64(SampleField::value, values.begin(), values.end());
      const auto add_label = [&](std::string_view name, const std::string& value) {
        protozero::pbf_builder<LabelField> label{message, SampleField::label};
        label.add_int64(LabelField::key, out.text(name));
        label.add_int64(LabelField::str, out.text(value));
      };
      // IDs are text too: pprof drops a numeric label of 0, and scales the others as quantities.
      if (key.comm) add_label("comm", *key.comm);
      if (key.pid) add_label("pid", std::to_string(*key.pid));
      if (key.tid) add_label("tid", std::to_string(*key.tid));
    });
  }

  void write_times(ProfileFile& out) const {
    const std::uint64_t first_ns = summary_.first_time_ns.value_or(0);
    out.add_number(ProfileField::duration_nanos, clamped(summary_.last_time_ns.value_or(0) - first_ns));
    const auto offset_ns = input_.device().wall_offset_ns;
    if (std::int64_t wall_ns = 0; offset_ns && !__builtin_add_overflow(first_ns, *offset_ns, &wall_ns)) {
      out.add_number(ProfileField::time_nanos, wall_ns);
    }
  }

  Input& input_;
  Machine machine_;
  Summary summary_;
  StackCollector collector_;
  CodeTables code_;
  WaitTracker waits_{[this](const Wait& wait) { add_wait(wait); }};
  std::map<CounterKey, Counter> counters_;
  Interner<Key> keys_;
  std::vector<Weight> weights_;  // By the numbers of their keys.
  std::size_t columns_ = 0;
  ExportNotes notes_;
};

}  // namespace
}  // namespace sonde::pprof

namespace sonde {

ExportResult export_pprof(const ExportJob& job) {
  const ExportJob::Source& source = job.sources.at(0);
  pprof::Exporter exporter{source.input, job.stacks};
  while (const Record* record = source.input.next()) exporter.add(*record);
  if (!exporter.has_samples()) {
    throw SetupError{source.name + " has no samples, and pprof holds nothing else",
                     "record with --sample HZ, or choose another format"};
  }
  job.show_progress("naming the stacks");
  pprof::ProfileFile file{job.path};
  auto result = exporter.write(file);
  file.finish();
  return result;
}

}  // namespace sonde
