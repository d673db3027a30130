#pragma once

#include "daemon/capture/block_queue.hpp"
#include "daemon/capture/pace.hpp"

namespace sonde {

// Counts, dates and compresses what the drain thread copied, each stream by its encoding, into a queue.
class BlockPacker {
 public:
  // Keeps the context and the queue. `page_ring` is the size of one ring of trace pages.
  BlockPacker(SourceContext& context, BlockQueue& queue, std::size_t page_ring);

  // Trace pages may be held back, for more of their stream to join them.
  void add(const RawBlock& raw);
  // Queues what is held back. It must come before anything else is queued.
  void flush();
  void note(const wire::Loss& loss) { pace_.note(loss); }
  // The bytes queued since the last call.
  std::size_t take_packed() { return std::exchange(packed_, 0); }

 private:
  void add_pages(const RawBlock& raw);
  void add_records(const RawBlock& raw, wire::Block block);
  // If not, it has been counted as lost, or is empty.
  bool is_worth_packing(const wire::Block& block);
  void queue(wire::Block block);

  SourceContext& context_;
  BlockQueue& queue_;
  wire::PagePacker pages_;
  std::optional<wire::Block> held_;  // Its data is in pages_.
  Pace pace_;
  std::size_t packed_ = 0;
};

}  // namespace sonde
