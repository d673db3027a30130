#pragma once

#include "daemon/sources/ftrace/page_ring.hpp"

namespace sonde {

// How long rings that cannot call for us may go unread: never longer than the fastest writer needs to fill one, nor
// than the events of the moment need for a quarter.
class NapLength {
 public:
  static constexpr std::uint64_t shortest_ns = 10'000'000;
  static constexpr std::uint64_t longest_ns = 1'000'000'000;

  // `fill_ns` is the fastest writer's time.
  NapLength(std::size_t ring_pages, std::uint64_t fill_ns) : ring_pages_{ring_pages}, fill_ns_{fill_ns} {}

  // After a drain in which the fullest ring gave so many pages. 0 if there is no time for a nap.
  std::uint64_t after(std::uint64_t time_ns, std::size_t pages);

 private:
  std::size_t ring_pages_;
  std::uint64_t fill_ns_;
  std::uint64_t drained_ns_ = 0;
  std::uint64_t length_ns_ = 0;
};

// Before Linux 6.1, poll finds a ring ready with one event in it, whatever buffer_percent says. On such a kernel, a
// timer stands in for the rings while events trickle in. Each drain puts it off, so it is silent if rounds come first.
class RingNaps {
 public:
  // Keeps `rings`. `fill_ns` gives NapLength's, and is asked only if this kernel turns out to need naps.
  RingNaps(const std::vector<PageRing>& rings, std::size_t ring_pages, std::function<std::uint64_t()> fill_ns,
           bool has_buffer_percent);

  void add_waits(std::vector<int>& descriptors) const;
  void before_drain();
  void after_drain(std::uint64_t start_ns, std::size_t pages);
  // Whether the last drain was the timer's.
  bool was_timed() const { return was_timed_; }

 private:
  void set_timer(std::uint64_t start_ns, std::uint64_t length_ns);

  const std::vector<PageRing>& rings_;
  std::size_t ring_pages_;
  std::function<std::uint64_t()> fill_ns_;
  std::optional<NapLength> length_;
  File timer_;
  bool is_eager_;           // The kernel's poll.
  unsigned probes_left_;    // To find that out, where buffer_percent may rule only splice.
  bool was_ready_ = false;  // Before this drain.
  std::optional<std::uint64_t> nap_end_ns_;
  bool was_timed_ = false;
};

// The most bytes of events that a CPU of this device writes in a second at its top speed, by a short measurement. 0 if
// that fails, as with a coarse clock.
std::uint64_t fastest_event_rate(const TraceFolder& buffer);

}  // namespace sonde
