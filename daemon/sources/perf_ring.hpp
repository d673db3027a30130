#pragma once

#include <memory>
#include <span>

#include "daemon/sources/source.hpp"

namespace sonde {

// Stands between a ring and the sink, for records that do not travel as the kernel wrote them.
class RecordPacker {
 public:
  virtual ~RecordPacker() = default;
  // Comes before each batch of records, all of which are in the ring by then.
  virtual void begin(Sink&, std::uint64_t /*until_ns*/) {}
  // The ring has overflowed since the last record.
  virtual void note_gap() {}
  // The record lasts for the call.
  virtual void take(Sink& sink, ByteView record) = 0;
  virtual void flush(Sink& sink) = 0;
};

// Reads the ring that a perf event shares with the kernel: a control page, then a power of two of data.
class PerfRing {
 public:
  static constexpr std::size_t largest_map_record = 4096 + 256;

  PerfRing(std::span<std::uint8_t> control_page, ByteView data, wire::Stream stream,
           std::unique_ptr<RecordPacker> packer = nullptr, std::size_t largest_record = largest_map_record);

  // Loss and throttle records become losses; the others go to the packer, or are copied.
  void drain(Sink& sink, std::uint64_t until_ns);
  void flush(Sink& sink);
  // The kernel reports a loss only with the next record that fits, so the last one needs the events' own total.
  void settle(Sink& sink, std::optional<std::uint64_t> total_lost);

 private:
  ByteView record_at(std::uint32_t position, std::size_t size);
  void pass_on(Sink& sink, ByteView record);
  // True if the record was about a loss.
  bool note_loss(Sink& sink, ByteView record);

  std::uint32_t* head_;
  std::uint32_t* tail_;
  ByteView data_;
  wire::Stream stream_;
  std::unique_ptr<RecordPacker> packer_;
  std::size_t largest_record_;
  Bytes unwrapped_;
  std::uint64_t drained_ns_;
  std::uint64_t roomy_ns_;  // The last time that the ring is known to have had room.
  std::uint64_t reported_lost_ = 0;
  std::optional<std::uint64_t> throttled_ns_;
  bool may_owe_loss_ = false;
};

}  // namespace sonde
