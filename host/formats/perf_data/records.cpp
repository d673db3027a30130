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

std::span<std::uint8_t> PerfFramer::room(std::size_t size) {
  // GCC 12 makes a loop over bytes of std::ranges::copy.
  if (taken_ != 0) std::copy(rest().begin(), rest().end(), bytes_.begin());
  filled_ -= std::exchange(taken_, 0);
  bytes_.resize(std::max(bytes_.size(), filled_ + size));
  return std::span{bytes_}.subspan(filled_, size);
}

std::optional<PerfFramer::Extent> PerfFramer::extent_of(ByteView bytes) const {
  Cursor in{bytes, order_};
  Extent extent{in.u32(), in.u16(), in.u16()};
  // simpleperf's own records keep the upper half of their size in `misc`.
  if (perf_type::is_simpleperf(extent.type)) extent.size += std::uint64_t{extent.misc} << 16;
  // perf's tracing data follows a record that holds only its size; simpleperf's lies inside the record.
  if (extent.type == perf_type::tracing_data && (extent.size == 12 || extent.size == 16)) extent.size += in.u32();
  return in.ok() ? std::optional{extent} : std::nullopt;
}

// Whether `bytes` opens with a record. Types that we do not know count only if known ones come after them.
PerfFramer::Verdict PerfFramer::judge(ByteView bytes, bool at_end) const {
  constexpr int most_headers = 64;
  constexpr std::uint32_t highest_likely_type = 0xffff;
  int known_needed = searching_ ? 3 : 1;
  for (int headers = 0; headers < most_headers; ++headers) {
    if (bytes.empty() && at_end) return Verdict::records;
    const auto extent = extent_of(bytes);
    if (!extent) return at_end && searching_ ? Verdict::no_records : Verdict::undecided;
    if (extent->size < PerfRecord::header_size || extent->size > largest_record) return Verdict::no_records;
    if (perf_type::is_known(extent->type)) {
      if (--known_needed == 0) return Verdict::records;
    } else if (searching_ || extent->type == perf_type::damage || extent->type > highest_likely_type) {
      return Verdict::no_records;
    }
    if (extent->size > bytes.size()) return at_end ? Verdict::no_records : Verdict::undecided;
    bytes = bytes.subspan(static_cast<std::size_t>(extent->size));
  }
  return Verdict::records;
}

std::optional<PerfRecord> PerfFramer::take(bool at_end) {
  const auto dropped = static_cast<std::size_t>(std::min<std::uint64_t>(to_drop_, rest().size()));
  taken_ += dropped;
  to_drop_ -= dropped;

  for (; !rest().empty(); ++taken_) {
    const auto verdict = judge(rest(), at_end);
    if (verdict == Verdict::undecided) return std::nullopt;
    if (verdict == Verdict::records) break;
    if (!searching_) {
      searching_ = true;
      return perf_damage_mark;
    }
  }
  const auto extent = extent_of(rest());
  if (!extent || extent->size > rest().size()) return std::nullopt;
  searching_ = false;
  const auto whole = rest().first(static_cast<std::size_t>(extent->size));
  taken_ += whole.size();
  const PerfRecord record{extent->type, extent->misc, whole.subspan(PerfRecord::header_size)};
  if (record.type == perf_type::auxtrace) to_drop_ = Cursor{record.body, order_}.u64();
  return record;
}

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
