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

namespace sonde {
namespace pprof {
namespace {

// A counter's two columns of values.
struct CounterColumns {
  std::size_t first = 0;    // Of its samples.
  bool has_amounts = true;  // The sums of their periods, or of their waits, follow.
};

// The samples of one counter that share their thread and stack.
struct SampleKey {
  CounterId counter;
  std::optional<std::int32_t> pid;
  std::optional<std::int32_t> tid;
  std::optional<std::string> comm;
  std::uint32_t stack = 0;
  friend auto operator<=>(const SampleKey&, const SampleKey&) = default;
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

class ProfileExporter final : public Exporter {
 public:
  explicit ProfileExporter(Pass& pass) : pass_{pass} {
    pass.attach(waits_);
    pass.attach(*this);
  }

  void on_map(const Record&, const MapAdded& map) override {
    if (map.start < map.end) code_.add(pass_.machine().last_mapping());
  }

  void on_sample(const Record& record, const Sample& sample) override {
    const Task& task = pass_.task();
    if (!SampleFilter{}.chooses(record, sample, task, pass_.device())) {
      return notes_.count("samples", "left out of the time off the CPU: the idle task waits for nothing");
    }
    const std::uint32_t row = keys_.intern(
        SampleKey{counter_of(sample), task.pid, task.tid, std::optional<std::string>{task.comm}, pass_.stack_number()});
    tally_.add(row, sample);
    if (sample.leaves_cpu) waits_.begin(*task.tid, record.time_ns, row);
  }

  bool has_samples() const { return !tally_.counters().empty(); }

  ExportResult write(ProfileFile& out) {
    const NamedStacks& named = pass_.named_stacks();
    const auto keys = keys_.take();
    std::map<CounterId, Weight> sums;
    std::vector<std::uint64_t> stack_samples(named.stacks.size());
    std::uint64_t samples = 0;
    for (std::uint32_t row = 0; row < keys.size(); ++row) {
      const Weight sum = tally_.sum_of(row);
      sums[keys[row].counter] += sum;
      stack_samples[keys[row].stack] += sum.samples;
      samples += sum.samples;
    }
    write_types(sums, out);
    code_.write(named, stack_samples, pass_.machine().files(), out);
    for (std::uint32_t row = 0; row < keys.size(); ++row) write_sample(keys[row], tally_.sum_of(row), named, out);
    write_times(out);

    ExportResult result{count_text(samples, "samples"), loss_sentences(pass_.summary().losses)};
    notes_.count("events", "left out: pprof holds only samples", pass_.summary().events);
    notes_.append_to(result.warnings);
    add_warnings(result.warnings, stack_caveats(named, stack_samples));
    for (const auto& comments : {result.warnings, input_warnings(pass_.input())}) {
      for (const auto& comment : comments) out.add_number(ProfileField::comment, out.text(comment));
    }
    return result;
  }

 private:
  void add_wait(const Wait& wait) {
    tally_.add_wait(wait.tag, wait.to_ns - wait.from_ns);
    if (wait.end != Wait::End::resumed)
      notes_.count("waits", "without a recorded end: counted only as far as is known");
  }

  // The default is what `sonde report` shows first.
  void write_types(const std::map<CounterId, Weight>& sums, ProfileFile& out) {
    std::set<std::string> taken;
    for (const auto& [counter, periods] : tally_.counters()) {
      const bool timed = counter.timed;
      const Weight& sum = sums.at(counter);
      const std::string own_name = timed ? "off-cpu" : counter_name(pass_.device(), counter.number);
      const std::string name =
          taken.insert(own_name).second ? own_name : fmt::format("{}#{}", own_name, counter.number);
      const bool is_time = timed || name.starts_with("cpu-clock") || name.starts_with("task-clock");
      const std::string_view unit = is_time ? "nanoseconds" : "count";
      const std::string count_name = name + (timed ? "_waits" : "_samples");
      const CounterColumns columns = columns_[counter] = {column_count_, !periods.any_missing()};
      column_count_ += columns.has_amounts ? 2 : 1;
      write_type(ProfileField::sample_type, count_name, "count", out);
      if (columns.has_amounts) write_type(ProfileField::sample_type, name, unit, out);
      if (sum.amount > INT64_MAX) notes_.count("counters", "with periods that add up to more than pprof can hold");
      if (columns.first != 0) continue;

      const bool by_amount = columns.has_amounts && (timed || periods.vary());
      out.add_number(ProfileField::default_sample_type, out.text(by_amount ? name : count_name));
      if (timed || !columns.has_amounts) continue;
      write_type(ProfileField::period_type, name, unit, out);
      out.add_number(ProfileField::period, clamped(sum.amount / sum.samples));
    }
  }

  void write_sample(const SampleKey& key, const Weight& weight, const NamedStacks& named, ProfileFile& out) const {
    if (weight.samples == 0) return;
    const CounterColumns& columns = columns_.at(key.counter);
    std::vector<std::int64_t> values(column_count_);
    values[columns.first] = clamped(weight.samples);
    if (columns.has_amounts) values[columns.first + 1] = clamped(weight.amount);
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
    const std::uint64_t first_ns = pass_.summary().first_time_ns.value_or(0);
    out.add_number(ProfileField::duration_nanos, clamped(pass_.summary().last_time_ns.value_or(0) - first_ns));
    const auto offset_ns = pass_.device().wall_offset_ns;
    if (std::int64_t wall_ns = 0; offset_ns && !__builtin_add_overflow(first_ns, *offset_ns, &wall_ns)) {
      out.add_number(ProfileField::time_nanos, wall_ns);
    }
  }

  Pass& pass_;
  CodeTables code_;
  WaitTracker waits_{[this](const Wait& wait) { add_wait(wait); }};
  Interner<SampleKey> keys_;
  SampleTally tally_;  // By the numbers of the keys.
  std::map<CounterId, CounterColumns> columns_;
  std::size_t column_count_ = 0;
};

}  // namespace
}  // namespace pprof

ExportResult export_pprof(const ExportJob& job) {
  const auto& source = job.sources.front();
  Pass pass{source.input, job.stacks};
  pprof::ProfileExporter exporter{pass};
  pass.run();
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
