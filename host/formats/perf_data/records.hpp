#pragma once

#include <memory>

#include <zstd.h>

#include "host/formats/byte_source.hpp"
#include "host/formats/perf_data/framer.hpp"

namespace sonde {

// Where the records of a perf.data lie.
struct PerfDataRange {
  std::endian byte_order = std::endian::little;
  std::uint64_t offset = 0;
  std::optional<std::uint64_t> size;  // Absent if they run to the end of the source.
};

// The records of a perf.data in the order written, with compressed ones unpacked and split ones joined.
class PerfDataRecords {
 public:
  PerfDataRecords(ByteSource& source, const PerfDataRange& range);

  // Nothing at the end. The record lasts until the next call. Damage shows as one of perf_type::damage.
  std::optional<PerfRecord> next();

  // After the end: whether the source ran out inside a record, or short of the range.
  bool was_cut() const { return was_cut_; }

 private:
  std::optional<PerfRecord> next_unpacked();
  std::optional<PerfRecord> next_stored();
  std::optional<PerfRecord> finish();
  bool begin_unpacking(const PerfRecord& record);
  bool unpack_more();

  ByteSource& source_;
  PerfDataRange unread_;
  PerfFramer stored_;
  bool source_ended_ = false;
  bool finished_ = false;
  bool was_cut_ = false;

  // All compressed records are pieces of one zstd stream, and a record inside may straddle two of them.
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> zstd_{nullptr, ZSTD_freeDCtx};
  ZSTD_inBuffer packed_{};
  bool may_unpack_more_ = false;
  PerfFramer unpacked_;

  Bytes split_;
  Bytes joined_;
};

}  // namespace sonde
