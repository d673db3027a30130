#include "host/formats/export/export.hpp"

#include <linux/perf_event.h>

#include "common/base/error.hpp"
#include "host/formats/input.hpp"
#include "host/formats/perf_data/build_ids.hpp"
#include "host/formats/perf_data/writer.hpp"
#include "host/formats/trace_dat/tracing_data.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"
#include "host/pass/summary.hpp"

namespace sonde {
namespace {

std::uint64_t context_marker(CpuMode mode) {
  switch (mode) {
    case CpuMode::kernel:
      return PERF_CONTEXT_KERNEL;
    case CpuMode::hypervisor:
      return PERF_CONTEXT_HV;
    case CpuMode::guest_kernel:
      return PERF_CONTEXT_GUEST_KERNEL;
    case CpuMode::guest_user:
      return PERF_CONTEXT_GUEST_USER;
    default:
      return PERF_CONTEXT_USER;
  }
}

class PerfDataExport {
 public:
  explicit PerfDataExport(const ExportJob& job)
      : job_{job},
        input_{job.sources.front().input},
        spill_{ExportFile::scratch_beside(job.path)},
        writer_{spill_, input_.device().byte_order},
        chains_{job.stacks, machine_, input_} {}

  ExportResult run();

 private:
  void take(const Record& record, const TraceEvent& event);
  void take(const Record& record, Sample sample);
  void take(const Record& record, MapAdded map);
  void take(const Record& record, const Loss& loss);
  void take(const Record& record, const ProcessScanned&);
  void take(const Record&, const StreamData&) {}
  void take(const Record& record, const auto& task_change) { count_if_too_long(writer_.write(record, task_change)); }

  const EventFormat* usable_format(ByteView payload);
  WrittenAttr& add_source(std::string name, CounterCode code, std::uint64_t fields);
  WrittenAttr& source_of(const Sample& sample, const EventFormat* format);
  bool write_sample(const Record& record, const Sample& sample, const WrittenAttr& source);
  void write_loss(const Record& record, const Loss& loss);
  void count_if_too_long(bool written) { notes_.count("records", "left out, for being over 64 KiB", written ? 0 : 1); }
  ExportResult result() const;

  const ExportJob& job_;
  Input& input_;
  ExportFile spill_;
  PerfRecordWriter writer_;
  Machine machine_;
  UnwoundChains chains_;
  PerfFileFacts facts_;
  std::map<std::uint16_t, WrittenAttr*> event_sources_;        // By format ID.
  std::multimap<std::uint32_t, WrittenAttr*> sample_sources_;  // By counter.
  std::map<std::string, TargetAddress> module_starts_;         // Of the maps that perf has, by kallsyms's name.
  UsedFormats formats_;
  std::uint64_t events_ = 0;
  std::uint64_t samples_ = 0;
  bool sampled_kernel_ = false;
  LossTally losses_;
  ExportNotes notes_;
};

ExportResult PerfDataExport::run() {
  WrittenAttr side{PerfRecordWriter::side_id, "dummy", {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY}};
  Record end{};
  while (const Record* record = input_.next()) {
    end.time_ns = std::max(end.time_ns, record->time_ns);
    machine_.apply(*record);
    side.switch_records = side.switch_records || std::holds_alternative<ThreadResumed>(record->body);
    std::visit([&](const auto& body) { take(*record, body); }, record->body);
  }
  if (events_ + samples_ == 0) {
    throw SetupError{job_.sources.front().name + " has neither samples nor trace events",
                     "record with --sample HZ or -e EVENT"};
  }
  if (const auto loss = loss_at_cut(input_)) write_loss(end, *loss);
  writer_.write_total_of_losses();
  facts_.sources.push_back(side);
  facts_.cpus = std::max(facts_.cpus, input_.device().cpus.value_or(1));
  // perf passes over the kernel's symbols here.
  if (!formats_.by_id().empty()) facts_.tracing_data = tracing_data_of(input_, formats_, {"0.6", "", ""});
  write_perf_data_file(job_, facts_, spill_);
  return result();
}

void PerfDataExport::take(const Record& record, const TraceEvent& event) {
  const EventFormat* format = usable_format(event.payload);
  if (format == nullptr) {
    notes_.count("events", "left out, for lack of a format of their own");
    writer_.write(record, Loss{StreamKind::events, LossCause::damage, std::nullopt, 1});
    return;
  }
  WrittenAttr*& source = event_sources_[format->id];
  if (source == nullptr) {
    // Not `every_event`: sched_switch would then be read as a second set of off-CPU samples.
    source = &add_source(format->system + ":" + format->name, {PERF_TYPE_TRACEPOINT, format->id}, PERF_SAMPLE_RAW);
  }
  Sample sample;
  sample.mode = CpuMode::kernel;
  sample.tracepoint = event.payload;
  Record in_process = record;
  in_process.pid = machine_.task_of(record).pid;
  if (write_sample(in_process, sample, *source)) ++events_;
}

void PerfDataExport::take(const Record& record, Sample sample) {
  if (sample.user && !job_.keep_stack_copies) {
    sample.call_chain = chains_.chain_of(sample, record.pid);
    sample.user.reset();
  }
  const EventFormat* format = usable_format(sample.tracepoint);
  if (format == nullptr && !sample.tracepoint.empty()) {
    notes_.count("samples", "written without their tracepoint's fields, for lack of a format");
    sample.tracepoint = {};
  }
  if (sample.leaves_cpu) notes_.count("waits", "off the CPU, which perf counts but does not weigh by their time");
  sampled_kernel_ = sampled_kernel_ || sample.mode == CpuMode::kernel;

  WrittenAttr& source = source_of(sample, format);
  if (sample.user && !sample.user->registers.empty()) {
    source.register_mask = sample.user->register_mask;
    source.stack_size =
        std::max(source.stack_size, static_cast<std::uint32_t>((sample.user->stack.size() + 7) / 8 * 8));
  }
  if (write_sample(record, sample, source)) ++samples_;
}

void PerfDataExport::take(const Record& record, MapAdded map) {
  if (map.kernel && map.path == perf_kernel_path && map.anchor.empty()) {
    // By this perf finds how far the kernel was moved from its vmlinux. 0 stands for unknown.
    map.offset = value_of(input_.kernel_symbols().text_start().value_or(TargetAddress{}));
    if (map.offset != 0) map.anchor = "_stext";
  }
  count_if_too_long(writer_.write(record, map));
  if (map.kernel && map.path != perf_kernel_path && map.path.size() > 2) {
    module_starts_[std::string{map.path.substr(1, map.path.size() - 2)}] = map.start;
  }
  constexpr std::size_t longest_path = 4095;
  if (map.build_id.empty() || map.path.size() > longest_path) return;
  if (map.build_id.size() > PerfRecordWriter::longest_build_id) {
    return notes_.count("maps", "written without a build ID, since perf.data has room for only 20 bytes");
  }
  const PerfFileFacts::BuildId id{{map.build_id.begin(), map.build_id.end()}, map.kernel};
  auto& known = facts_.build_ids.try_emplace(std::string{map.path}, id).first->second;
  if (known.bytes != id.bytes) known.bytes.clear();
}

// For a process, the maps that follow cover those that matter.
void PerfDataExport::take(const Record& record, const ProcessScanned&) {
  if (!is_module_change(record)) return;
  const ModuleHistory& modules = input_.kernel_symbols().modules();
  std::erase_if(module_starts_, [&](const auto& mapped) {
    const auto loaded = modules.loaded(mapped.first, modules.era());
    const bool is_gone = !loaded || modules[*loaded].map.start != mapped.second;
    if (is_gone) writer_.write_module_gone(record, mapped.second);
    return is_gone;
  });
}

void PerfDataExport::take(const Record& record, const Loss& loss) {
  losses_.add(loss);
  write_loss(record, loss);
}

void PerfDataExport::write_loss(const Record& record, const Loss& loss) {
  // No record of the export is missing.
  if (loss.source == StreamKind::stacks || loss.type().encoding == StreamEncoding::timed_records) return;
  if (loss.count == 0U) return;
  if (!loss.count && loss.cause != LossCause::throttled) notes_.count("gaps", "of unknown size, written as 'lost 0'");
  writer_.write(record, loss);
}

const EventFormat* PerfDataExport::usable_format(ByteView payload) {
  if (input_.catalog() == nullptr || !input_.device().word_size) return nullptr;
  const EventFormat* format = input_.catalog()->format_of(payload);
  return format != nullptr && formats_.use(*format) ? format : nullptr;
}

WrittenAttr& PerfDataExport::add_source(std::string name, CounterCode code, std::uint64_t fields) {
  const auto id = PerfRecordWriter::side_id + 1 + facts_.sources.size();
  return facts_.sources.emplace_back(WrittenAttr{id, std::move(name), code, fields});
}

// A counter gets a second source only if its first sample lacked a field that a later one has.
WrittenAttr& PerfDataExport::source_of(const Sample& sample, const EventFormat* format) {
  const auto fields = sample_fields_of(sample);
  for (auto [known, end] = sample_sources_.equal_range(sample.counter); known != end; ++known) {
    WrittenAttr& source = *known->second;
    const bool same_kind =
        format != nullptr ? source.code.config == format->id : (source.fields & PERF_SAMPLE_RAW) == 0;
    if (same_kind && (source.fields & fields) == fields) return source;
  }
  const Device& device = input_.device();
  CounterCode code = device.counter_codes.at(sample.counter);
  // perf refuses a file in which a tracepoint has no format.
  if (format != nullptr) {
    code = {PERF_TYPE_TRACEPOINT, format->id};
  } else if (sample.leaves_cpu) {
    code = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES};
  } else if (code.type == PERF_TYPE_TRACEPOINT) {
    code.type = PERF_TYPE_RAW;
  }
  WrittenAttr& source = add_source(counter_name(device, sample.counter), code, fields);
  source.every_event = sample.leaves_cpu;
  return *sample_sources_.emplace(sample.counter, &source)->second;
}

bool PerfDataExport::write_sample(const Record& record, const Sample& sample, const WrittenAttr& source) {
  if (record.cpu < most_kernel_cpus) facts_.cpus = std::max(facts_.cpus, record.cpu.value_or(0) + 1);
  if (!record.cpu) notes_.count("samples", "put on CPU 0, since the recording does not tell the CPU");
  facts_.first_sample_ns = std::min(facts_.first_sample_ns, record.time_ns);
  facts_.last_sample_ns = std::max(facts_.last_sample_ns, record.time_ns);
  const bool written = writer_.write(record, sample, source);
  count_if_too_long(written);
  return written;
}

ExportResult PerfDataExport::result() const {
  ExportResult result{count_text(events_, "events") + " and " + count_text(samples_, "samples"), {}};
  add_warnings(result.warnings, loss_phrases(losses_), "the recording lost ");
  chains_.append_warnings(result.warnings);
  notes_.append_to(result.warnings);
  if (sampled_kernel_ && !input_.kernel_symbols().empty()) {
    result.warnings.emplace_back(
        "perf.data has no room for the kernel's symbols; export them with --to kallsyms, and give perf --kallsyms "
        "FILE");
  }
  return result;
}

}  // namespace

ExportResult export_perf_data(const ExportJob& job) { return PerfDataExport{job}.run(); }

}  // namespace sonde
