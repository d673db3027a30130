#pragma once

#include <atomic>
#include <mutex>

#include "daemon/capture/drain.hpp"

namespace sonde::test {

constexpr StreamKind fake_kind{40};
constexpr wire::Stream fake_stream{fake_kind, 0, 0};

// A kernel with one ring of timed records, and a clock that only the test moves.
class FakeKernel final : public RingReader {
 public:
  static constexpr std::uint64_t boot_ns = 1'000'000'000;

  RecordingClock clock() {
    return [this] { return now(); };
  }
  std::uint64_t now() const { return now_ns_; }
  // The drain thread's sleep is on the real clock, so it is woken to look at this one.
  void pass(std::uint64_t time_ns) {
    now_ns_ += time_ns;
    doorbell_.ring();
  }
  void write(Bytes record) {
    const std::lock_guard lock{mutex_};
    ring_.emplace_back(now(), std::move(record));
  }
  void overflow(std::uint64_t count) { lost_ += count; }

  void add_waits(std::vector<int>& descriptors) const override { descriptors.push_back(doorbell_.descriptor()); }
  void drain(Sink& sink, std::uint64_t until_ns) override {
    doorbell_.answer();
    if (is_broken) throw std::runtime_error{"the ring broke"};
    std::unique_lock lock{mutex_};
    const auto records = std::exchange(ring_, {});
    lock.unlock();
    for (const auto& [time_ns, record] : records) sink.add_record(fake_stream, time_ns, record);
    if (const auto count = lost_.exchange(0)) sink.lose({fake_stream, LossCause::ring_full, until_ns, until_ns, count});
  }
  void switch_off() override { is_off = true; }
  void settle(Sink& sink) override {
    if (lost_at_end != 0) sink.lose({fake_stream, LossCause::ring_full, now(), now(), lost_at_end.load()});
  }

  std::atomic<bool> is_broken = false;
  std::atomic<bool> is_off = false;
  std::atomic<std::uint64_t> lost_at_end = 0;

 private:
  std::atomic<std::uint64_t> now_ns_ = boot_ns;
  std::atomic<std::uint64_t> lost_ = 0;
  Doorbell doorbell_;
  std::mutex mutex_;
  std::vector<std::pair<std::uint64_t, Bytes>> ring_;
};

}  // namespace sonde::test
