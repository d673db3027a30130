#pragma once

#include "common/wire/page_codec.hpp"
#include "daemon/capture/drain.hpp"

namespace sonde {

// Chooses how hard to pack trace pages, if the host has left that to us: dense, but light while we fall behind.
class Pace {
 public:
  static constexpr std::uint64_t relief_ns = 1'000'000'000;

  Pace(wire::Effort asked, std::size_t ring_size, std::size_t page_size)
      : asked_{asked}, ring_size_{ring_size}, page_size_{page_size} {}

  // A ring is read when it is a quarter full, in one run of full blocks. If that run passes half, we came late.
  wire::Effort effort_for(const RawBlock& raw, std::uint64_t time_ns) {
    run_size_ = (raw.stream == run_stream_ ? run_size_ : 0) + raw.size;
    run_stream_ = raw.stream;
    if (run_size_ > ring_size_ / 2) fell_behind(time_ns);
    if (raw.size + page_size_ <= raw.memory.size()) run_size_ = 0;
    if (asked_ != wire::Effort::automatic) return asked_;
    return time_ns < light_until_ns_ ? wire::Effort::light : wire::Effort::dense;
  }
  void note(const wire::Loss& loss) {
    if (loss.cause == LossCause::ring_full) fell_behind(loss.until_ns);
  }

 private:
  void fell_behind(std::uint64_t time_ns) { light_until_ns_ = std::max(light_until_ns_, time_ns + relief_ns); }

  wire::Effort asked_;
  std::size_t ring_size_;
  std::size_t page_size_;
  wire::Stream run_stream_;
  std::size_t run_size_ = 0;
  std::uint64_t light_until_ns_ = 0;
};

// Counts, dates and compresses what the drain thread copied, each stream by its encoding.
class BlockPacker {
 public:
  // Keeps the context. `page_ring` is the size of one ring of trace pages.
  BlockPacker(SourceContext& context, std::size_t page_ring);

  // The block's header alone. Its count is 0 if the bytes hold no record.
  wire::Block summarize(const RawBlock& raw);
  // Adds the data, to the block of the last summarize().
  void pack(const RawBlock& raw, wire::Block& block);
  void note(const wire::Loss& loss) { pace_.note(loss); }

 private:
  StreamEncoding encoding_of(const RawBlock& raw) const;

  SourceContext& context_;
  wire::PagePacker pages_;
  Pace pace_;
  wire::Effort effort_{};  // For the last block.
};

}  // namespace sonde
