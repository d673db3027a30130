#pragma once

#include "common/wire/page_codec.hpp"
#include "daemon/capture/drain.hpp"

namespace sonde {

// Chooses how hard to pack trace pages, if the host has left that to us. The CPU is spent where it buys something.
class Pace {
 public:
  static constexpr std::uint64_t relief_ns = 1'000'000'000;
  // Below 20,000 events a second, the dense form's extra work is under 0.1% of a 1,000-MIPS CPU.
  static constexpr std::uint64_t busy_interval_ns = 50'000;

  Pace(wire::Effort asked, std::size_t ring_size) : asked_{asked}, ring_size_{ring_size} {}

  // A ring is read when it is a quarter full, in one run of blocks. If that run passes half, we came late.
  void note(const RawBlock& raw, std::uint64_t time_ns) {
    run_size_ = (raw.stream == run_stream_ ? run_size_ : 0) + raw.size;
    run_stream_ = raw.stream;
    if (run_size_ > ring_size_ / 2) fell_behind(time_ns);
    if (!raw.is_cut) run_size_ = 0;
  }
  void note(const wire::Loss& loss) {
    if (loss.cause == LossCause::ring_full) fell_behind(loss.until_ns);
  }

  wire::Packing packing_for(const wire::Block& block, bool is_backed_up) const {
    using enum wire::Packing;
    if (asked_ != wire::Effort::automatic) return asked_ == wire::Effort::light ? light : dense;
    if (block.last_ns < light_until_ns_) return light;
    const bool is_busy = block.last_ns - block.first_ns < block.count * busy_interval_ns;
    return is_busy && !is_backed_up ? coded : dense;
  }

 private:
  void fell_behind(std::uint64_t time_ns) { light_until_ns_ = std::max(light_until_ns_, time_ns + relief_ns); }

  wire::Effort asked_;
  std::size_t ring_size_;
  wire::Stream run_stream_;
  std::size_t run_size_ = 0;
  std::uint64_t light_until_ns_ = 0;
};

}  // namespace sonde
