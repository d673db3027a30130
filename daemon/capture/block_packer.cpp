#include "daemon/capture/block_packer.hpp"

#include <linux/perf_event.h>

#include <algorithm>

#include "common/abi/perf_record.hpp"

namespace sonde {
namespace {

// A sample has its address and its thread before the time; other records end with it.
std::uint64_t time_of(const PerfRecord& record, TargetAbi abi) {
  return TargetReader{record.body, abi}
      .unsigned_at(record.type == PERF_RECORD_SAMPLE ? 16 : record.body.size() - 8, 8)
      .value_or(0);
}

std::pair<std::int32_t, wire::Mapping> read_mmap(const PerfRecord& record, std::endian order) {
  Cursor in{record.body, order};
  in.u32();
  const auto tid = in.i32();
  wire::Mapping map;
  map.start = in.u64();
  map.end = map.start + in.u64();
  map.offset = in.u64();
  if (record.type == PERF_RECORD_MMAP2) {
    map.major = in.u32();
    map.minor = in.u32();
    map.inode = in.u64();
    in.take(16);  // Generation, protection and flags.
  }
  map.path = text_before_nul(in.rest());
  return {tid, std::move(map)};
}

void append_build_id_record(Bytes& out, ByteView id, std::endian order) {
  const auto padded = (id.size() + 7) / 8 * 8;
  append_unsigned(out, wire::build_id_record_type, 4, order);
  append_unsigned(out, id.size(), 2, order);
  append_unsigned(out, PerfRecord::header_size + padded, 2, order);
  append(out, id);
  out.resize(out.size() + padded - id.size());
}

}  // namespace

BlockPacker::BlockPacker(const Instruments& instruments, wire::Effort effort, wire::Compressor& compressor,
                         BuildIds& build_ids)
    : abi_{instruments.description().abi()},
      compressor_{compressor},
      build_ids_{build_ids},
      pages_{abi_},
      pace_{effort, instruments.budget().trace_ring, instruments.description().page_size} {}

wire::Block BlockPacker::summarize(const RawBlock& raw) {
  auto bytes = raw.bytes();
  wire::Block block;
  block.stream = raw.stream;
  if (raw.stream.kind == StreamKind::events) {
    pages_.split(bytes, block);
    effort_ = pace_.effort_for(raw, block.last_ns);
    return block;
  }
  block.first_ns = UINT64_MAX;
  while (const auto record = take_perf_record(bytes, abi_.byte_order)) {
    const auto time_ns = time_of(*record, abi_);
    ++block.count;
    block.first_ns = std::min(block.first_ns, time_ns);
    block.last_ns = std::max(block.last_ns, time_ns);
    // Such a sample ends with its register ABI.
    if (raw.stacks_size && Cursor{record->body.last(8), abi_.byte_order}.u64() != 0) ++block.stack_count;
  }
  return block;
}

void BlockPacker::pack(const RawBlock& raw, wire::Block& block) {
  if (raw.stream.kind == StreamKind::events) return pages_.pack(compressor_, effort_, block);
  block.data = raw.stream.kind == StreamKind::tasks ? compressor_.compress(with_build_ids(raw.bytes()))
                                                    : compressor_.compress(raw.bytes());
}

// The kernel can put a build ID in the record itself, but only in place of the inode, which the host needs too.
Bytes BlockPacker::with_build_ids(ByteView records) {
  Bytes out;
  for (ByteView rest = records; const auto record = take_perf_record(rest, abi_.byte_order); records = rest) {
    const bool is_map = record->type == PERF_RECORD_MMAP2 || record->type == PERF_RECORD_MMAP;
    if (is_map && (record->misc & PERF_RECORD_MISC_MMAP_DATA) == 0) {
      const auto [tid, map] = read_mmap(*record, abi_.byte_order);
      const auto id = build_ids_.find(tid, map, time_of(*record, abi_));
      if (!id.empty()) append_build_id_record(out, id, abi_.byte_order);
    }
    append(out, records.first(records.size() - rest.size()));
  }
  return out;
}

}  // namespace sonde
