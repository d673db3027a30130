#pragma once

#include <memory>

#include <zstd.h>

#include "common/abi/perf_record.hpp"
#include "host/formats/byte_source.hpp"

// From the bytes of a perf.data to its records.
namespace sonde {

// The record types that perf and simpleperf add to the kernel's, as far as we act on them.
namespace perf_type {
constexpr std::uint32_t attr = 64;
constexpr std::uint32_t event_type = 65;
constexpr std::uint32_t tracing_data = 66;
constexpr std::uint32_t build_id = 67;
constexpr std::uint32_t finished_round = 68;
constexpr std::uint32_t auxtrace = 71;
constexpr std::uint32_t event_update = 78;
constexpr std::uint32_t feature = 80;
constexpr std::uint32_t compressed = 81;
constexpr std::uint32_t finished_init = 82;
constexpr std::uint32_t compressed2 = 83;
constexpr std::uint32_t simpleperf_kernel_symbols = 32769;
constexpr std::uint32_t simpleperf_split = 32772;
constexpr std::uint32_t simpleperf_split_end = 32773;
constexpr std::uint32_t simpleperf_event_id = 32774;
constexpr std::uint32_t simpleperf_tracing_data = 32777;
constexpr std::uint32_t simpleperf_last = 32778;

// Stands where bytes had to be passed over. No writer uses it.
constexpr std::uint32_t damage = 0;

constexpr bool is_kernel(std::uint32_t type) { return type >= 1 && type <= 21; }
constexpr bool is_simpleperf(std::uint32_t type) {
  return type >= simpleperf_kernel_symbols && type <= simpleperf_last;
}
constexpr bool is_known(std::uint32_t type) {
  return is_kernel(type) || (type >= attr && type <= compressed2) || is_simpleperf(type);
}
}  // namespace perf_type

// Cuts bytes that arrive in pieces into records. Nothing marks a record's start, so after damage it goes on where
// several headers of known types follow one another.
class PerfFramer {
 public:
  static constexpr std::size_t largest_record = std::size_t{1} << 26;

  explicit PerfFramer(std::endian order) : order_{order} {}

  // Space for the next bytes to be read into, which add() then counts.
  std::span<std::uint8_t> room(std::size_t size);
  void add(std::size_t count) { filled_ += count; }

  // Nothing if more bytes are needed; `at_end` says that none will come. The record lasts until the next room().
  // The body of a TRACING_DATA includes the data that follows it; what follows an AUXTRACE is dropped.
  std::optional<PerfRecord> take(bool at_end);

  bool is_inside_record() const { return taken_ < filled_ || to_drop_ > 0; }

 private:
  enum class Verdict : std::uint8_t { records, no_records, undecided };
  struct Extent {
    std::uint32_t type = 0;
    std::uint16_t misc = 0;
    std::uint64_t size = 0;
  };

  ByteView rest() const { return ByteView{bytes_}.first(filled_).subspan(taken_); }
  std::optional<Extent> extent_of(ByteView bytes) const;
  Verdict judge(ByteView bytes, bool at_end) const;

  std::endian order_;
  Bytes bytes_;
  std::size_t filled_ = 0;
  std::size_t taken_ = 0;
  std::uint64_t to_drop_ = 0;
  bool searching_ = false;
};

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
