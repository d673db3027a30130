#include "host/formats/export/export.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "host/formats/trace_dat/tracing_data.hpp"
#include "host/formats/trace_dat/writer.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

constexpr std::size_t most_page_streams = 16384;  // Each holds a page in memory.

class TraceDatExporter final : public Exporter {
 public:
  TraceDatExporter(Pass& pass, const ExportJob& job) : pass_{pass}, job_{job} { pass.attach(*this); }

  void on_record(const Record& record) override { end_.time_ns = std::max(end_.time_ns, record.time_ns); }

  void on_event(const Record& record, const TraceEvent& event) override {
    // That sonded reads two buffers is its own affair, while trace-cmd's instances are the user's.
    const auto& names = input_.device().buffers;
    const bool apart = input_.format_name() == "trace.dat" && event.buffer < names.size();
    add_event(record, event.payload, apart ? names[event.buffer] : top_level_);
  }

  void on_sample(const Record& record, const Sample& sample) override {
    if (sample.tracepoint.empty()) return notes_.count("samples", "left out; --to perf.data holds them");
    if (!sample.call_chain.empty() || sample.user) notes_.count("stacks", "left out; --to perf.data holds them");
    add_event(record, sample.tracepoint, top_level_);
  }

  void on_loss(const Record& record, const Loss& loss) override {
    if (!hides_events(input_, loss) || loss.count == 0U) return;
    if (record.cpu && *record.cpu < most_kernel_cpus) return gaps_[*record.cpu].add(loss.count, record.time_ns);
    for (std::uint32_t cpu = 0; cpu < cpus(); ++cpu) gaps_[cpu].add(std::nullopt, record.time_ns);
  }

  ExportResult finish() {
    buffers_.try_emplace(top_level_);
    if (const auto loss = loss_at_cut(input_)) on_loss(end_, *loss);
    if (events_ == 0) {
      throw SetupError{job_.sources.front().name + " has no trace events, and a trace.dat holds nothing else",
                       "record with -e EVENT, or export samples with --to perf.data"};
    }
    close_streams();
    write_trace_dat_file(job_, tracing_data_of(input_, formats_, {"6", input_.kernel_symbols().listing(), cmdlines()}),
                         cpus(), buffers_);

    ExportResult result{count_text(events_, "events"), {}};
    add_warnings(result.warnings, loss_phrases(pass_.summary().losses), "the recording lost ");
    notes_.append_to(result.warnings);
    return result;
  }

 private:
  struct ThreadName {
    std::string name;
    bool changed = false;
  };

  void add_event(const Record& record, ByteView payload, const std::string& buffer) {
    const auto cpu = record.cpu.value_or(0);
    const EventFormat* format = input_.format_of(payload);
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
    name_thread(payload);
    ++events_;
  }

  void name_thread(ByteView payload) {
    const auto tid = input_.catalog()->tid_of(payload);
    const auto comm = pass_.task().comm;
    if (!comm || !tid || *tid <= 0) return;
    const auto [known, is_new] = names_.try_emplace(*tid);
    if (known->second.name != *comm) known->second = {std::string{*comm}, !is_new};
  }

  PageStream* stream_for(const std::string& buffer, std::uint32_t cpu) {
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

  std::uint32_t cpus() const { return std::clamp(input_.device().cpus.value_or(1), cpus_seen_, most_kernel_cpus); }

  void close_streams() {
    for (const auto& [cpu, gap] : gaps_) {
      if (PageStream* stream = stream_for(top_level_, cpu)) stream->add_gap(gap);
    }
    notes_.count("gaps", "after a CPU's last event, where trace-cmd report shows none; its --stat counts what is known",
                 gaps_.size());
    for (auto& [name, streams] : buffers_) {
      for (auto& [cpu, stream] : streams) stream.close_page();
    }
  }

  std::string cmdlines() {
    std::string lines;
    for (const auto& [tid, thread] : names_) {
      if (thread.changed) notes_.count("threads", "had several names, and trace.dat holds only the last");
      // libtraceevent gives up on the list at a line without a name.
      const auto name = printable(thread.name);
      if (!trim(name).empty()) lines.append(std::to_string(tid)).append(" ").append(name).append("\n");
    }
    return lines;
  }

  Pass& pass_;
  const ExportJob& job_;
  Input& input_ = pass_.input();
  ExportFile spill_ = ExportFile::scratch_beside(job_.path);
  const std::string top_level_;  // That buffer's name is empty.
  PageStreams buffers_;
  std::size_t stream_count_ = 0;
  std::uint32_t cpus_seen_ = 1;
  std::map<std::uint32_t, MissedEvents> gaps_;  // By CPU, until its next event.
  std::map<std::int32_t, ThreadName> names_;
  UsedFormats formats_;
  std::uint64_t events_ = 0;
  Record end_;  // At the latest time.
};

}  // namespace

ExportResult export_trace_dat(const ExportJob& job) {
  Pass pass{job.sources.front().input};
  TraceDatExporter exporter{pass, job};
  pass.run();
  return exporter.finish();
}

}  // namespace sonde
