#pragma once

#include <deque>

#include "host/formats/sonde/runs.hpp"

namespace sonde {

// Blocks that nobody needs unpacked. Each is kept until a watermark has passed it, for one purpose: a record is late if
// a later one has gone out before it, and that one may lie in such a block.
class SkippedBlocks {
 public:
  explicit SkippedBlocks(const RunContext& context) : context_{context} {}

  void add(std::unique_ptr<Run> run, std::uint64_t first_ns, std::uint64_t last_ns);

  // Drops the blocks that end by `time_ns`, and returns the latest end among them, or 0.
  std::uint64_t drop_until(std::uint64_t time_ns);
  // Unpacks the blocks that begin by `time_ns`. Returns the latest time up to it that it has not told before, or 0.
  std::uint64_t read_until(std::uint64_t time_ns);

 private:
  // Far more than arrive between two watermarks.
  static constexpr std::size_t most_blocks = 1024;

  struct Block {
    std::unique_ptr<Run> run;
    std::uint64_t next_ns = 0;
    std::uint64_t last_ns = 0;
    bool opened = false;
  };
  const RunContext& context_;
  std::deque<Block> blocks_;
};

}  // namespace sonde
