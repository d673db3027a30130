#include "daemon/sources/proc/code_watch.hpp"

#include <algorithm>

#include "common/abi/jit_map.hpp"

namespace sonde {

CodeWatch::CodeWatch(SourceContext& context)
    : compressor_{context.compressor},
      files_{std::make_shared<StampedFiles>(context.files ? &*context.files : nullptr)},
      jit_maps_{std::make_shared<JitMaps>(context.history_ns)} {
  if (context.history_ns != 0) files_->start_hashing();  // A flight recorder has no end to wait for.
}

void CodeWatch::note_map(std::int32_t pid, const wire::Mapping& map, std::uint64_t time_ns) {
  if (const auto identity = FileIdentity::decode(map.build_id)) files_->note_map(pid, map, identity->stamp);
  if (map.build_id.empty() && is_jit_memory(map.path)) jit_maps_->note_code(pid, time_ns);
}

void CodeWatch::note_task(const PerfRecord& record, std::uint64_t time_ns) {
  Cursor in{record.body, std::endian::native};
  const auto pid = in.i32();
  const auto parent = in.i32();
  const auto tid = in.i32();
  const bool is_exec = record.type == PERF_RECORD_COMM && (record.misc & PERF_RECORD_MISC_COMM_EXEC) != 0;
  if (is_exec || (record.type == PERF_RECORD_EXIT && tid == pid)) jit_maps_->note_end(pid, time_ns);
  if (record.type != PERF_RECORD_FORK || pid == parent) return;
  files_->note_fork(parent, pid);
  jit_maps_->note_fork(parent, pid, time_ns);
}

// The process follows the address in each of our samples.
void CodeWatch::note_samples(ByteView records) {
  std::int32_t last = 0;
  while (const auto record = take_perf_record(records, std::endian::native)) {
    if (record->body.size() < 12) continue;
    const auto pid = static_cast<std::int32_t>(load<std::uint32_t>(&record->body[8], std::endian::native));
    if (std::exchange(last, pid) == pid) continue;
    const auto place = std::ranges::lower_bound(sampled_, pid);
    if (place == sampled_.end() || *place != pid) sampled_.insert(place, pid);
  }
}

void CodeWatch::end_round(bool is_last) {
  for (const auto* pids : {&sampled_before_, &sampled_}) {
    for (const auto pid : *pids) {
      files_->note_sampled(pid);
      jit_maps_->note_sampled(pid);
    }
  }
  std::swap(sampled_, sampled_before_);
  sampled_.clear();
  jit_maps_->end_round(is_last);
  if (is_last) files_->start_hashing();
}

void CodeWatch::add_to(Metadata& metadata) {
  jit_maps_->add_to(metadata, compressor_);
  files_->add_to(metadata);
}

}  // namespace sonde
