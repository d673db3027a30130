#include "daemon/sources/perf/perf_ring.hpp"

#include <linux/perf_event.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "common/abi/perf_record.hpp"
#include "daemon/sources/clock.hpp"

namespace sonde {
namespace {

constexpr auto own_order = std::endian::native;

// A 32-bit kernel wraps the positions at 2^32, and a 32-bit CPU may tear a 64-bit access. The low halves are enough.
std::uint32_t* low_half(std::span<std::uint8_t> control_page, std::size_t offset) {
  return reinterpret_cast<std::uint32_t*>(&control_page[offset + (own_order == std::endian::big ? 4 : 0)]);
}

}  // namespace

PerfRing::PerfRing(std::span<std::uint8_t> control_page, ByteView data, wire::Stream stream,
                   std::unique_ptr<RecordPacker> packer, std::size_t largest_record)
    : head_{low_half(control_page, offsetof(perf_event_mmap_page, data_head))},
      tail_{low_half(control_page, offsetof(perf_event_mmap_page, data_tail))},
      data_{data},
      stream_{stream},
      packer_{std::move(packer)},
      largest_record_{largest_record},
      last_record_ns_{now_ns()} {}

// In place, unless it wraps at the ring's end, which a record does with no padding.
ByteView PerfRing::record_at(std::uint32_t position, std::size_t size) {
  const auto from = data_.subspan(position & (data_.size() - 1));
  if (size <= from.size()) return from.first(size);
  unwrapped_.reserve(largest_record_);
  unwrapped_.assign(from.begin(), from.end());
  append(unwrapped_, data_.first(size - from.size()));
  return unwrapped_;
}

void PerfRing::drain(Sink& sink, std::uint64_t until_ns) {
  const auto read_head = [this] { return std::atomic_ref{*head_}.load(std::memory_order_acquire); };
  const std::uint32_t head = read_head();
  const std::uint32_t start = *tail_;
  if (head != start && packer_) packer_->begin(sink, until_ns);
  for (std::uint32_t tail = start; head - tail >= PerfRecord::header_size;) {
    const auto header = record_at(tail, PerfRecord::header_size);
    const auto size = load<std::uint16_t>(&header[6], own_order);
    if (size < header.size() || size > head - tail || size > data_.size()) {
      sink.lose({stream_, LossCause::damage, last_record_ns_, now_ns(), std::nullopt});
      break;
    }
    if (full_at_ == tail) full_at_.reset();
    if (const auto record = record_at(tail, size); !note_loss(sink, record)) {
      last_record_ns_ = perf_record_time(record);
      has_had_records_ = true;
      pass_on(sink, record);
    }
    tail += size;
    std::atomic_ref{*tail_}.store(tail, std::memory_order_release);
  }
  std::atomic_ref{*tail_}.store(head, std::memory_order_release);
  // The ring may also have filled while we were held up in the loop.
  if (const auto end = read_head(); end != start && end - start + largest_record_ > data_.size()) {
    full_at_ = end;
    in_doubt_at_flush_ = false;
  }
}

void PerfRing::report_lost(Sink& sink, std::uint64_t total_lost, std::uint64_t until_ns) {
  if (total_lost <= reported_lost_) return;
  note_gap();
  const auto count = total_lost - std::exchange(reported_lost_, total_lost);
  sink.lose({stream_, LossCause::ring_full, std::min(last_record_ns_, until_ns), until_ns, count});
  last_record_ns_ = until_ns;
}

void PerfRing::count_losses(Sink& sink, std::uint64_t total_lost) {
  report_lost(sink, total_lost, now_ns());
  full_at_.reset();
}

void PerfRing::report_doubts(Sink& sink) {
  if (const auto since_ns = std::exchange(throttled_ns_, {}))
    sink.lose({stream_, LossCause::throttled, *since_ns, now_ns(), std::nullopt});
  if (!std::exchange(full_at_, {})) return;
  note_gap();
  sink.lose({stream_, LossCause::ring_full, last_record_ns_, now_ns(), std::nullopt});
}

void PerfRing::note_gap() {
  if (packer_) packer_->note_gap();
}

void PerfRing::pass_on(Sink& sink, ByteView record) {
  if (packer_) return packer_->take(sink, record);
  sink.add(stream_, record);
}

void PerfRing::flush(Sink& sink) {
  if (packer_) packer_->flush(sink);
  if (in_doubt_at_flush_) report_doubts(sink);
  in_doubt_at_flush_ = full_at_ || throttled_ns_;
}

bool PerfRing::note_loss(Sink& sink, ByteView record) {
  Cursor in{record, own_order};
  const auto type = in.u32();
  in.u32();
  const auto time_ns = perf_record_time(record);
  switch (type) {
    case PERF_RECORD_LOST: {
      in.u64();
      announced_lost_ += in.u64();
      report_lost(sink, announced_lost_, time_ns);
      return true;
    }
    case PERF_RECORD_LOST_SAMPLES:
      sink.lose({stream_, LossCause::driver, time_ns, time_ns, in.u64()});
      return true;
    case PERF_RECORD_THROTTLE:
      if (!throttled_ns_) in_doubt_at_flush_ = false;
      throttled_ns_ = throttled_ns_.value_or(time_ns);
      return true;
    case PERF_RECORD_UNTHROTTLE:
      sink.lose(
          {stream_, LossCause::throttled, std::exchange(throttled_ns_, {}).value_or(time_ns), time_ns, std::nullopt});
      return true;
    default:
      return false;
  }
}

void PerfRing::settle(Sink& sink, std::optional<std::uint64_t> total_lost) {
  if (packer_) packer_->flush(sink);
  if (total_lost) count_losses(sink, *total_lost);
  report_doubts(sink);
}

}  // namespace sonde
