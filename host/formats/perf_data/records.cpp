#include "host/formats/perf_data/records.hpp"

#include <algorithm>
#include <new>
#include <utility>

namespace sonde {
namespace {

constexpr std::size_t perf_chunk_size = 1 << 16;
constexpr PerfRecord perf_damage_mark{perf_type::damage, 0, {}};

// The pieces hold one whole record, header and all, whose size may not fit that header.
PerfRecord joined_perf_record(ByteView pieces, std::endian order) {
  Cursor in{pieces, order};
  PerfRecord record{in.u32(), in.u16(), {}};
  in.u16();
  record.body = in.rest();
  return in.ok() && pieces.size() <= PerfFramer::largest_record ? record : perf_damage_mark;
}

}  // namespace

PerfDataRecords::PerfDataRecords(ByteSource& source, const PerfDataRange& range)
    : source_{source}, unread_{range}, stored_{range.byte_order}, unpacked_{range.byte_order} {}

std::optional<PerfRecord> PerfDataRecords::next() {
  while (const auto record = next_unpacked()) {
    if (record->type == perf_type::simpleperf_split_end) {
      joined_ = std::exchange(split_, {});
      return joined_perf_record(joined_, unread_.byte_order);
    }
    if (record->type != perf_type::simpleperf_split) return record;
    if (split_.size() <= PerfFramer::largest_record) append(split_, record->body);
  }
  return finish();
}

// A record left open is a cut where the file may have gone on, and damage where its header says that it did not.
std::optional<PerfRecord> PerfDataRecords::finish() {
  if (std::exchange(finished_, true)) return std::nullopt;
  const bool left_open = stored_.is_inside_record() || unpacked_.is_inside_record() || !split_.empty();
  was_cut_ = unread_.size ? *unread_.size > 0 : left_open;
  return left_open && !was_cut_ ? std::optional{perf_damage_mark} : std::nullopt;
}

std::optional<PerfRecord> PerfDataRecords::next_unpacked() {
  while (true) {
    if (const auto record = unpacked_.take(false)) return record;
    if (may_unpack_more_) {
      if (!unpack_more()) return perf_damage_mark;
      continue;
    }
    const auto record = next_stored();
    if (!record) return unpacked_.take(true);
    if (record->type != perf_type::compressed && record->type != perf_type::compressed2) return record;
    if (!begin_unpacking(*record)) return perf_damage_mark;
  }
}

std::optional<PerfRecord> PerfDataRecords::next_stored() {
  while (true) {
    if (const auto record = stored_.take(source_ended_); record || source_ended_) return record;
    const auto wanted = std::min<std::uint64_t>(perf_chunk_size, unread_.size.value_or(UINT64_MAX));
    const auto room = stored_.room(static_cast<std::size_t>(wanted));
    const auto count = room.empty() ? 0 : source_.read_some(unread_.offset, room);
    unread_.offset += count;
    if (unread_.size) *unread_.size -= count;
    source_ended_ = count == 0;
    stored_.add(count);
  }
}

bool PerfDataRecords::begin_unpacking(const PerfRecord& record) {
  if (!zstd_) zstd_.reset(ZSTD_createDCtx());
  if (!zstd_) throw std::bad_alloc{};
  Cursor in{record.body, unread_.byte_order};
  // The second kind is padded, and so tells its true size.
  const auto piece = record.type == perf_type::compressed2 ? in.take(in.u64()) : record.body;
  packed_ = {piece.data(), piece.size(), 0};
  may_unpack_more_ = !piece.empty();
  return in.ok();
}

// A chunk at a time, however much the piece holds. zstd itself refuses a window beyond 128 MiB.
bool PerfDataRecords::unpack_more() {
  ZSTD_outBuffer out{unpacked_.room(perf_chunk_size).data(), perf_chunk_size, 0};
  if (ZSTD_isError(ZSTD_decompressStream(zstd_.get(), &out, &packed_)) != 0) {
    ZSTD_DCtx_reset(zstd_.get(), ZSTD_reset_session_only);
    unpacked_ = PerfFramer{unread_.byte_order};
    may_unpack_more_ = false;
    return false;
  }
  unpacked_.add(out.pos);
  may_unpack_more_ = packed_.pos < packed_.size || out.pos == out.size;
  return true;
}

}  // namespace sonde
