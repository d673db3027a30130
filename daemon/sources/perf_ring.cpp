#include "daemon/sources/perf_ring.hpp"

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
      drained_ns_{now_ns()},
      roomy_ns_{drained_ns_} {}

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
  const std::uint32_t head = std::atomic_ref{*head_}.load(std::memory_order_acquire);
  std::uint32_t tail = *tail_;
  // The report of a loss comes one drain after the ring was full.
  if (!may_owe_loss_) roomy_ns_ = drained_ns_;
  if (head != tail) may_owe_loss_ = head - tail + largest_record_ > data_.size();
  if (head != tail && packer_) packer_->begin(sink, until_ns);
  while (head - tail >= PerfRecord::header_size) {
    const auto header = record_at(tail, PerfRecord::header_size);
    const auto size = load<std::uint16_t>(&header[6], own_order);
    if (size < header.size() || size > head - tail || size > data_.size()) {
      sink.lose({stream_, LossCause::damage, drained_ns_, now_ns(), std::nullopt});
      break;
    }
    if (const auto record = record_at(tail, size); !note_loss(sink, record)) pass_on(sink, record);
    tail += size;
    std::atomic_ref{*tail_}.store(tail, std::memory_order_release);
  }
  std::atomic_ref{*tail_}.store(head, std::memory_order_release);
  drained_ns_ = until_ns;
}

void PerfRing::pass_on(Sink& sink, ByteView record) {
  if (packer_) return packer_->take(sink, record);
  std::ranges::copy(record, sink.reserve(stream_, record.size()).begin());
  sink.commit(record.size());
}

void PerfRing::flush(Sink& sink) {
  if (packer_) packer_->flush(sink);
}

bool PerfRing::note_loss(Sink& sink, ByteView record) {
  Cursor in{record, own_order};
  const auto type = in.u32();
  in.u32();
  const auto time_ns = load<std::uint64_t>(record.last(8).data(), own_order);  // Our trailers end with the time.
  switch (type) {
    case PERF_RECORD_LOST: {
      in.u64();
      const auto count = in.u64();
      reported_lost_ += count;
      if (packer_) packer_->note_gap();
      sink.lose({stream_, LossCause::ring_full, std::min(roomy_ns_, time_ns), time_ns, count});
      return true;
    }
    case PERF_RECORD_LOST_SAMPLES:
      sink.lose({stream_, LossCause::driver, time_ns, time_ns, in.u64()});
      return true;
    case PERF_RECORD_THROTTLE:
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
  flush(sink);
  if (throttled_ns_) sink.lose({stream_, LossCause::throttled, *throttled_ns_, now_ns(), std::nullopt});
  if (total_lost ? *total_lost > reported_lost_ : may_owe_loss_) {
    const auto count = total_lost ? std::optional{*total_lost - reported_lost_} : std::nullopt;
    sink.lose({stream_, LossCause::ring_full, roomy_ns_, now_ns(), count});
  }
}

}  // namespace sonde
