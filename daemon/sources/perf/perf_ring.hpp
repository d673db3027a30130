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
  // Records are missing since the last one.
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
  // The kernel reports a loss only with the next record that fits, and there may be none. If this is true after a
  // drain, the events' own total of lost records tells.
  bool may_owe_loss() const { return full_at_.has_value(); }
  void count_losses(Sink& sink, std::uint64_t total_lost);
  // Also reports what has been in doubt since the flush before.
  void flush(Sink& sink);
  void settle(Sink& sink, std::optional<std::uint64_t> total_lost);
  // Tells the packer that records of its kind are missing.
  void note_gap();
  bool has_had_records() const { return has_had_records_; }

 private:
  ByteView record_at(std::uint32_t position, std::size_t size);
  void pass_on(Sink& sink, ByteView record);
  void report_lost(Sink& sink, std::uint64_t total_lost, std::uint64_t until_ns);
  void report_doubts(Sink& sink);
  // True if the record was about a loss.
  bool note_loss(Sink& sink, ByteView record);

  std::uint32_t* head_;
  std::uint32_t* tail_;
  ByteView data_;
  wire::Stream stream_;
  std::unique_ptr<RecordPacker> packer_;
  std::size_t largest_record_;
  Bytes unwrapped_;
  std::uint64_t last_record_ns_;  // A gap begins after the last record that fitted.
  bool has_had_records_ = false;
  std::uint64_t announced_lost_ = 0;  // By the ring's records,
  std::uint64_t reported_lost_ = 0;   // and by us, who may be ahead of them.
  std::optional<std::uint64_t> throttled_ns_;
  std::optional<std::uint32_t> full_at_;  // A record from this position on would follow the report of any loss.
  bool in_doubt_at_flush_ = false;
};

}  // namespace sonde
