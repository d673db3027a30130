#include "host/formats/perf_data/framer.hpp"

#include <algorithm>
#include <utility>

namespace sonde {

std::span<std::uint8_t> PerfFramer::room(std::size_t size) {
  if (taken_ != 0) std::ranges::copy(rest(), bytes_.begin());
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
      return PerfRecord{perf_type::damage, 0, {}};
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

}  // namespace sonde
