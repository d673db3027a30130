#include "host/formats/export/export.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "host/formats/input.hpp"
#include "host/formats/trace_dat/layout.hpp"
#include "host/formats/trace_dat/tracing_data.hpp"
#include "host/formats/trace_dat/writer.hpp"
#include "host/model/machine.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

constexpr std::size_t most_page_streams = 16384;  // Each holds a page in memory.

class TraceDatExport {
 public:
  explicit TraceDatExport(const ExportJob& job)
      : job_{job}, input_{job.sources.front().input}, spill_{ExportFile::scratch_beside(job.path)} {}

  ExportResult run();

 private:
  struct ThreadName {
    std::string name;
    bool changed = false;
  };

  void take(const Record& record);
  void add_event(const Record& record, ByteView payload, const std::string& buffer);
  void add_loss(const Record& record, const Loss& loss);
  void name_thread(const Record& record, ByteView payload);
  PageStream* stream_for(const std::string& buffer, std::uint32_t cpu);
  std::uint32_t cpus() const { return std::clamp(input_.device().cpus.value_or(1), cpus_seen_, most_kernel_cpus); }
  void close_streams();
  std::string cmdlines();

  const ExportJob& job_;
  Input& input_;
  ExportFile spill_;
  Machine machine_;
  PageStreams buffers_;
  std::size_t stream_count_ = 0;
  std::uint32_t cpus_seen_ = 1;
  std::map<std::uint32_t, MissedEvents> gaps_;  // By CPU, until its next event.
  std::map<std::int32_t, ThreadName> names_;
  UsedFormats formats_;
  std::uint64_t events_ = 0;
  LossTally losses_;
  ExportNotes notes_;
};

ExportResult TraceDatExport::run() {
  buffers_[""];
  Record end{};
  while (const Record* record = input_.next()) {
    take(*record);
    end.time_ns = std::max(end.time_ns, record->time_ns);
  }
  if (const auto loss = loss_at_cut(input_)) add_loss(end, *loss);
  if (events_ == 0) {
    throw SetupError{job_.sources.front().name + " has no trace events, and a trace.dat holds nothing else",
                     "record with -e EVENT, or export samples with --to perf.data"};
  }
  close_streams();
  write_trace_dat_file(job_, tracing_data_of(input_, formats_, {"6", input_.kernel_symbols().listing(), cmdlines()}),
                       cpus(), buffers_);

  ExportResult result{count_text(events_, "events"), {}};
  add_warnings(result.warnings, loss_phrases(losses_), "the recording lost ");
  notes_.append_to(result.warnings);
  return result;
}

void TraceDatExport::take(const Record& record) {
  static const std::string top_level;
  machine_.apply(record);
  if (const auto* event = std::get_if<TraceEvent>(&record.body)) {
    // That sonded reads two buffers is its own affair, while trace-cmd's instances are the user's.
    const auto& names = input_.device().buffers;
    const bool apart = input_.format_name() == "trace.dat" && event->buffer < names.size();
    add_event(record, event->payload, apart ? names[event->buffer] : top_level);
  } else if (const auto* sample = std::get_if<Sample>(&record.body)) {
    if (sample->tracepoint.empty()) return notes_.count("samples", "left out; --to perf.data holds them");
    if (!sample->call_chain.empty() || sample->user) notes_.count("stacks", "left out; --to perf.data holds them");
    add_event(record, sample->tracepoint, top_level);
  } else if (const auto* loss = std::get_if<Loss>(&record.body)) {
    losses_.add(*loss);
    add_loss(record, *loss);
  }
}

void TraceDatExport::add_event(const Record& record, ByteView payload, const std::string& buffer) {
  const auto cpu = record.cpu.value_or(0);
  const EventFormat* format = input_.catalog() != nullptr ? input_.catalog()->format_of(payload) : nullptr;
  PageStream* stream = format != nullptr ? stream_for(buffer, cpu) : nullptr;
  const auto leave_out = [&](std::string_view why) {
    notes_.count("events", why);
    if (cpu < most_kernel_cpus) gaps_[cpu].add(1, record.time_ns);
  };
  if (format == nullptr) return leave_out("left out, for lack of a format");
  if (stream == nullptr) return leave_out("left out, beyond the limits on CPUs and buffers");
  if (!stream->can_hold(payload)) return leave_out("left out, for being longer than a page");
  if (!formats_.use(*format)) return leave_out("left out, since another kind had the same ID before");

  if (!record.cpu) notes_.count("events", "put on CPU 0, since the recording does not tell the CPU");
  if (const auto gap = gaps_.extract(cpu)) stream->add_gap(gap.mapped());
  stream->add(record.time_ns, payload);
  name_thread(record, payload);
  ++events_;
}

void TraceDatExport::add_loss(const Record& record, const Loss& loss) {
  if (!hides_events(input_, loss) || loss.count == 0U) return;
  if (record.cpu && *record.cpu < most_kernel_cpus) return gaps_[*record.cpu].add(loss.count, record.time_ns);
  for (std::uint32_t cpu = 0; cpu < cpus(); ++cpu) gaps_[cpu].add(std::nullopt, record.time_ns);
}

void TraceDatExport::name_thread(const Record& record, ByteView payload) {
  const auto tid = input_.catalog()->tid_of(payload);
  const auto comm = machine_.task_of(record).comm;
  if (!comm || !tid || *tid <= 0) return;
  const auto [known, is_new] = names_.try_emplace(*tid);
  if (known->second.name != *comm) known->second = {std::string{*comm}, !is_new};
}

PageStream* TraceDatExport::stream_for(const std::string& buffer, std::uint32_t cpu) {
  if (cpu >= most_kernel_cpus) return nullptr;
  auto& streams = buffers_[buffer];
  if (const auto found = streams.find(cpu); found != streams.end()) return &found->second;
  const Device& device = input_.device();
  if (stream_count_ == most_page_streams || !device.word_size) return nullptr;
  ++stream_count_;
  cpus_seen_ = std::max(cpus_seen_, cpu + 1);
  const TargetAbi abi{*device.word_size, device.byte_order};
  return &streams.try_emplace(cpu, spill_, abi, exported_page_size(device)).first->second;
}

void TraceDatExport::close_streams() {
  for (const auto& [cpu, gap] : gaps_) {
    if (PageStream* stream = stream_for("", cpu)) stream->add_gap(gap);
  }
  notes_.count("gaps", "after a CPU's last event, where trace-cmd report shows none; its --stat counts what is known",
               gaps_.size());
  for (auto& [name, streams] : buffers_) {
    for (auto& [cpu, stream] : streams) stream.close_page();
  }
}

std::string TraceDatExport::cmdlines() {
  std::string lines;
  for (const auto& [tid, thread] : names_) {
    if (thread.changed) notes_.count("threads", "had several names, and trace.dat holds only the last");
    // libtraceevent gives up on the list at a line without a name.
    const auto name = printable(thread.name);
    if (!trim(name).empty()) lines.append(std::to_string(tid)).append(" ").append(name).append("\n");
  }
  return lines;
}

}  // namespace

ExportResult export_trace_dat(const ExportJob& job) { return TraceDatExport{job}.run(); }

}  // namespace sonde
