#include "host/formats/export/export.hpp"

#include <linux/perf_event.h>

#include <fmt/core.h>

#include "common/abi/file_identity.hpp"
#include "common/base/error.hpp"
#include "host/formats/perf_data/build_ids.hpp"
#include "host/formats/perf_data/writer.hpp"
#include "host/formats/trace_dat/tracing_data.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"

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

// Turns stack copies into call chains, since perf unwinds only some architectures, and only in its own byte order.
class UnwoundChains {
 public:
  explicit UnwoundChains(Pass& pass) : pass_{pass}, chain_{pass.device().byte_order} {}

  // Of the sample that is being observed, as Sample::call_chain. It lasts until the next call.
  ByteView chain() {
    const Stack& stack = pass_.unwind();
    ++count_;
    if (stack.cut) ++cuts_[*stack.cut];
    chain_.clear();
    std::optional<CpuMode> mode;
    for (const StackFrame& frame : stack.frames) {
      if (std::exchange(mode, frame.mode) != frame.mode) chain_.u64(context_marker(frame.mode));
      // perf names an address as it stands, and the one after a call may be in the next function or line.
      chain_.u64(value_of(frame.mode == CpuMode::user ? frame.instruction() : frame.address));
    }
    return chain_.view();
  }

  void append_warnings(std::vector<std::string>& warnings) const {
    if (count_ == 0) return;
    if (!pass_.input().status().packed) {
      warnings.push_back("the registers and stack copies of " + count_text(count_, "samples") +
                         " became call chains; --stack-copies keeps them as they are");
    }
    for (const auto& [reason, count] : cuts_) {
      warnings.push_back(fmt::format("{} cut short, which perf.data cannot mark: {}", count_text(count, "stacks"),
                                     cause_and_remedy(describe(reason))));
    }
    add_warnings(warnings, pass_.naming_warnings());
  }

 private:
  Pass& pass_;
  TargetBytes chain_;
  std::uint64_t count_ = 0;
  std::map<CutReason, std::uint64_t> cuts_;
};

class PerfDataExporter final : public Exporter {
 public:
  PerfDataExporter(Pass& pass, const ExportJob& job) : pass_{pass}, job_{job} { pass.attach(*this); }

  void on_record(const Record& record) override { end_.time_ns = std::max(end_.time_ns, record.time_ns); }

  void on_event(const Record& record, const TraceEvent& event) override {
    const EventFormat* format = usable_format(event.payload);
    if (format == nullptr) {
      notes_.count("events", "left out, for lack of a format of their own");
      writer_.write(record, Loss{StreamKind::events, LossCause::damage, std::nullopt, 1});
      return;
    }
    WrittenAttr*& attr = event_attrs_[format->id];
    if (attr == nullptr) {
      // Not `every_event`: sched_switch would then be read as a second set of off-CPU samples.
      attr = &add_attr(format->system + ":" + format->name, {PERF_TYPE_TRACEPOINT, format->id}, PERF_SAMPLE_RAW);
    }
    Sample sample;
    sample.mode = CpuMode::kernel;
    sample.tracepoint = event.payload;
    Record in_process = record;
    in_process.pid = pass_.task().pid;
    if (write_sample(in_process, sample, *attr)) ++events_;
  }

  void on_sample(const Record& record, const Sample& recorded) override {
    Sample sample = recorded;
    if (sample.user && !job_.keep_stack_copies) {
      sample.call_chain = chains_.chain();
      sample.user.reset();
    }
    const EventFormat* format = usable_format(sample.tracepoint);
    if (format == nullptr && !sample.tracepoint.empty()) {
      notes_.count("samples", "written without their tracepoint's fields, for lack of a format");
      sample.tracepoint = {};
    }
    if (sample.leaves_cpu) notes_.count("waits", "off the CPU, which perf counts but does not weigh by their time");
    sampled_kernel_ = sampled_kernel_ || sample.mode == CpuMode::kernel;

    WrittenAttr& attr = attr_of(sample, format);
    if (sample.user && !sample.user->registers.empty()) {
      attr.register_mask = sample.user->register_mask;
      attr.stack_size = std::max(attr.stack_size, static_cast<std::uint32_t>((sample.user->stack.size() + 7) / 8 * 8));
    }
    if (write_sample(record, sample, attr)) ++samples_;
  }

  void on_map(const Record& record, const MapAdded& recorded) override {
    MapAdded map = recorded;
    map.build_id = gnu_build_id(map.build_id);
    if (map.kernel && map.path == perf_kernel_path && map.anchor.empty()) {
      // By this perf finds how far the kernel was moved from its vmlinux. 0 stands for unknown.
      map.offset = value_of(input_.kernel_symbols().text_start().value_or(TargetAddress{}));
      if (map.offset != 0) map.anchor = "_stext";
    }
    write(record, map);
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
  void on_scan(const Record& record, const ProcessScanned&) override {
    if (!is_module_change(record)) return;
    const ModuleHistory& modules = input_.kernel_symbols().modules();
    std::erase_if(module_starts_, [&](const auto& mapped) {
      const auto loaded = modules.loaded(mapped.first, modules.era());
      const bool is_gone = !loaded || modules[*loaded].map.start != mapped.second;
      if (is_gone) writer_.write_module_gone(record, mapped.second);
      return is_gone;
    });
  }

  void on_loss(const Record& record, const Loss& loss) override {
    // No record of the export is missing.
    if (loss.source == StreamKind::stacks || loss.type().encoding == StreamEncoding::timed_records) return;
    if (loss.count == 0U) return;
    if (!loss.count && loss.cause != LossCause::throttled) notes_.count("gaps", "of unknown size, written as 'lost 0'");
    writer_.write(record, loss);
  }

  void on_name(const Record& record, const ThreadNamed& named) override { write(record, named); }
  void on_fork(const Record& record, const ThreadForked& forked) override { write(record, forked); }
  void on_exit(const Record& record, const ThreadExited& exited) override { write(record, exited); }
  void on_resume(const Record& record, const ThreadResumed& resumed) override {
    side_.switch_records = true;
    write(record, resumed);
  }

  ExportResult finish() {
    if (events_ + samples_ == 0) {
      throw SetupError{job_.sources.front().name + " has neither samples nor trace events",
                       "record with --sample HZ or -e EVENT"};
    }
    if (const auto loss = loss_at_cut(input_)) on_loss(end_, *loss);
    writer_.write_total_of_losses();
    facts_.attrs.push_back(side_);
    facts_.cpus = std::max(facts_.cpus, input_.device().cpus.value_or(1));
    // perf passes over the kernel's symbols here.
    if (!formats_.by_id().empty()) facts_.tracing_data = tracing_data_of(input_, formats_, {"0.6", "", ""});
    write_perf_data_file(job_, facts_, spill_);

    ExportResult result{count_text(events_, "events") + " and " + count_text(samples_, "samples"), {}};
    add_warnings(result.warnings, loss_phrases(pass_.summary().losses), "the recording lost ");
    chains_.append_warnings(result.warnings);
    notes_.append_to(result.warnings);
    if (sampled_kernel_ && !input_.kernel_symbols().empty()) {
      result.warnings.emplace_back(
          "perf.data has no room for the kernel's symbols; export them with --to kallsyms, and give perf --kallsyms "
          "FILE");
    }
    return result;
  }

 private:
  bool write(const Record& record, const auto&... body) {
    const bool written = writer_.write(record, body...);
    if (!written) notes_.count("records", "left out, for being over 64 KiB");
    return written;
  }

  const EventFormat* usable_format(ByteView payload) {
    const EventFormat* format = input_.device().word_size ? input_.format_of(payload) : nullptr;
    return format != nullptr && formats_.use(*format) ? format : nullptr;
  }

  WrittenAttr& add_attr(std::string name, CounterCode code, std::uint64_t fields) {
    const auto id = PerfRecordWriter::side_id + 1 + facts_.attrs.size();
    return facts_.attrs.emplace_back(WrittenAttr{id, std::move(name), code, fields});
  }

  // A counter gets a second attr only if its first sample lacked a field that a later one has.
  WrittenAttr& attr_of(const Sample& sample, const EventFormat* format) {
    const auto fields = sample_fields_of(sample);
    for (auto [known, end] = sample_attrs_.equal_range(sample.counter); known != end; ++known) {
      WrittenAttr& attr = *known->second;
      const bool same_kind = format != nullptr ? attr.code.config == format->id : (attr.fields & PERF_SAMPLE_RAW) == 0;
      if (same_kind && (attr.fields & fields) == fields) return attr;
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
    WrittenAttr& attr = add_attr(counter_name(device, sample.counter), code, fields);
    attr.every_event = sample.leaves_cpu;
    return *sample_attrs_.emplace(sample.counter, &attr)->second;
  }

  bool write_sample(const Record& record, const Sample& sample, const WrittenAttr& attr) {
    if (record.cpu < most_kernel_cpus) facts_.cpus = std::max(facts_.cpus, record.cpu.value_or(0) + 1);
    if (!record.cpu) notes_.count("samples", "put on CPU 0, since the recording does not tell the CPU");
    facts_.first_sample_ns = std::min(facts_.first_sample_ns, record.time_ns);
    facts_.last_sample_ns = std::max(facts_.last_sample_ns, record.time_ns);
    return write(record, sample, attr);
  }

  Pass& pass_;
  const ExportJob& job_;
  Input& input_ = pass_.input();
  ExportFile spill_ = ExportFile::scratch_beside(job_.path);
  PerfRecordWriter writer_{spill_, input_.device().byte_order};
  UnwoundChains chains_{pass_};
  WrittenAttr side_{PerfRecordWriter::side_id, "dummy", {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY}};
  PerfFileFacts facts_;
  std::map<std::uint16_t, WrittenAttr*> event_attrs_;        // By format ID.
  std::multimap<std::uint32_t, WrittenAttr*> sample_attrs_;  // By counter.
  std::map<std::string, TargetAddress> module_starts_;       // Of the maps that perf has, by kallsyms's name.
  UsedFormats formats_;
  std::uint64_t events_ = 0;
  std::uint64_t samples_ = 0;
  bool sampled_kernel_ = false;
  Record end_;  // At the latest time.
};

}  // namespace

ExportResult export_perf_data(const ExportJob& job) {
  if (job.keep_stack_copies && job.sources.front().input.status().packed) {
    throw SetupError{job.sources.front().name + " is packed, and so holds no registers or stack copies",
                     "leave out --stack-copies, or export the original"};
  }
  Pass pass{job.sources.front().input, job.stacks};
  PerfDataExporter exporter{pass, job};
  pass.run();
  return exporter.finish();
}

}  // namespace sonde
