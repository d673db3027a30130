// What the addresses of programs mean: the names and maps of all that runs, the identities of mapped files, the
// vdso and JIT maps. It has no stream of its own, and completes perf's task records.
#include <algorithm>

#include "common/wire/archive.hpp"
#include "daemon/sources/proc/code_watch.hpp"
#include "daemon/sources/proc/proc_scan.hpp"
#include "daemon/sources/source.hpp"
#include "daemon/sources/task_list.hpp"

namespace sonde {
namespace {

void append_build_id_record(Bytes& out, ByteView id) {
  constexpr auto order = std::endian::native;
  if (const auto identity = FileIdentity::decode(id)) {
    append_unsigned(out, wire::stamp_record_type, 4, order);
    append_unsigned(out, 0, 2, order);
    append_unsigned(out, PerfRecord::header_size + 8, 2, order);
    return append_unsigned(out, identity->stamp, 8, order);
  }
  const auto padded = (id.size() + 7) / 8 * 8;
  append_unsigned(out, wire::build_id_record_type, 4, order);
  append_unsigned(out, id.size(), 2, order);
  append_unsigned(out, PerfRecord::header_size + padded, 2, order);
  append(out, id);
  out.resize(out.size() + padded - id.size());
}

// Shows the watch the maps of code. Their stamps go where no reader can take them for build IDs.
void watch_scan(wire::Scan& scan, CodeWatch& watch) {
  for (auto& process : scan.processes) {
    for (auto& map : process.maps) {
      if (map.is_executable()) watch.note_map(process.pid, map, process.time_ns);
      const auto identity = FileIdentity::decode(map.build_id);
      scan.stamps.push_back(identity ? identity->stamp : 0);
      if (identity) map.build_id.clear();
    }
  }
  if (std::ranges::all_of(scan.stamps, std::logical_not{})) scan.stamps.clear();
}

// For a few KB, making zstd's Huffman tables costs more than sending what they save.
wire::Frame scan_frame(const wire::Scan& scan, wire::Compressor& compressor) {
  auto frame = wire::encode(scan);
  const bool is_short = frame.payload.size() < 8192;
  frame.payload =
      is_short ? compressor.compress(frame.payload, wire::Effort::light) : compressor.compress(frame.payload);
  frame.compressed = true;
  return frame;
}

class ProcSource final : public Source {
 public:
  explicit ProcSource(SourceContext& context) : context_{context} {}

  Needs needs() override { return {}; }
  void open() override {
    if (context_.files) build_ids_->files = &*context_.files;
    if (!context_.description.counters.empty()) {
      build_ids_->vdso.emplace();
      build_ids_->stamps = true;
      watch_ = std::make_shared<CodeWatch>(context_);
    }
    if (!in_pid_namespace()) return;
    context_.notify(
        "warning: sonded runs in a pid namespace: ftrace's pids disagree with those of /proc and of samples, so events "
        "may bear wrong names, and processes outside count as idle; run sonded outside the container");
  }

  Job scan() override {
    const bool with_data = std::ranges::any_of(context_.request.counters, &wire::CounterChoice::memory);
    auto scan = std::make_shared<ProcScan>(*build_ids_, with_data ? ProcScan::Maps::all : ProcScan::Maps::code);
    return [build_ids = build_ids_, watch = watch_, scan, &compressor = context_.compressor](Frames& out) {
      auto part = scan->next();
      if (part && watch) watch_scan(*part, *watch);
      if (part && !part->processes.empty()) out.push_back(scan_frame(*part, compressor));
      return part.has_value();
    };
  }

  void add_metadata(Metadata& metadata) override {
    if (!watch_) return;
    metadata.updates.emplace_back(
        [&metadata, &compressor = context_.compressor, build_ids = build_ids_, sent = std::size_t{0}]() mutable {
          for (const auto& images = build_ids->vdso->found(); sent < images.size(); ++sent)
            metadata.jobs.push_back(send_frame(wire::encode(images[sent], compressor)));
        });
    watch_->add_to(metadata);
  }

  // The kernel can put a build ID in the record itself, but only in place of the inode, which the host needs too.
  std::optional<Bytes> amend(const wire::Stream& stream, ByteView records) override {
    if (stream.kind == StreamKind::samples && watch_) watch_->note_samples(records);
    if (stream.kind != StreamKind::tasks) return std::nullopt;
    Bytes out;
    for (ByteView rest = records; const auto record = take_perf_record(rest, std::endian::native); records = rest) {
      const auto whole = records.first(records.size() - rest.size());
      if (auto mapped = read_code_map(*record)) {
        auto& [tid, map] = *mapped;
        map.build_id = build_ids_->find(tid, map, perf_record_time(whole));
        if (!map.build_id.empty()) append_build_id_record(out, map.build_id);
        if (watch_) watch_->note_map(Cursor{record->body, std::endian::native}.i32(), map, perf_record_time(whole));
      } else if (watch_) {
        watch_->note_task(*record, perf_record_time(whole));
      }
      append(out, whole);
    }
    return out;
  }

  std::uint64_t end_round(std::uint64_t time_ns) override {
    if (watch_) watch_->end_round(false);
    if (context_.files) context_.files->drop_deleted_if_due(time_ns);
    return time_ns;
  }

  void finish() override {
    if (watch_) watch_->end_round(true);
    if (context_.files) context_.files->drop_deleted();
  }

 private:
  SourceContext& context_;
  std::shared_ptr<BuildIds> build_ids_ = std::make_shared<BuildIds>();
  std::shared_ptr<CodeWatch> watch_;  // If there are samples.
};

}  // namespace

SourceType proc_source() {
  return {"proc", [](SourceContext& context) { return std::make_unique<ProcSource>(context); }};
}

}  // namespace sonde
