#include "host/formats/sonde/skipped_blocks.hpp"

#include <algorithm>
#include <utility>

namespace sonde {

void SkippedBlocks::add(std::unique_ptr<Run> run, std::uint64_t first_ns, std::uint64_t last_ns) {
  blocks_.push_back({std::move(run), first_ns, last_ns});
  while (blocks_.size() > most_blocks ||
         (!blocks_.empty() && context_.waiting_bytes > RunContext::most_waiting_bytes / 2)) {
    blocks_.pop_front();
  }
}

std::uint64_t SkippedBlocks::drop_until(std::uint64_t time_ns) {
  std::uint64_t latest_ns = 0;
  for (const Block& block : blocks_) {
    if (block.last_ns <= time_ns) latest_ns = std::max(latest_ns, block.last_ns);
  }
  std::erase_if(blocks_, [time_ns](const Block& block) { return block.last_ns <= time_ns; });
  return latest_ns;
}

std::uint64_t SkippedBlocks::read_until(std::uint64_t time_ns) {
  std::uint64_t latest_ns = 0;
  for (Block& block : blocks_) {
    while (block.run && block.next_ns <= time_ns) {
      if (std::exchange(block.opened, true)) latest_ns = std::max(latest_ns, block.next_ns);
      if (const Record* record = block.run->next()) {
        block.next_ns = record->time_ns;
      } else {
        block.run.reset();
      }
    }
  }
  return latest_ns;
}

}  // namespace sonde
