#pragma once

#include <array>
#include <deque>

#include "common/wire/messages.hpp"
#include "host/formats/input.hpp"
#include "host/formats/merge.hpp"
#include "host/formats/sonde/user_code.hpp"

// The messages of a recording as runs of records.
namespace sonde {

// What the runs of one recording share. It outlives them.
struct RunContext {
  // More than any device's rings hold between two watermarks. Past it, records go out without waiting for one.
  static constexpr std::size_t most_waiting_bytes = std::size_t{512} << 20;
  // Only a forged file gets here, with many tiny blocks that all unpack large and overlap. Further ones count as lost.
  static constexpr std::size_t most_held_bytes = 2 * most_waiting_bytes;

  const StreamType& type_of(wire::Stream stream) const { return sonde::type_of(stream.kind, description.streams); }

  wire::Description description;  // With its streams checked.
  const EventCatalog* catalog = nullptr;
  ReadStatus* status = nullptr;
  std::size_t waiting_bytes = 0;  // Held by runs that have not ended.

  struct Vdso {
    std::size_t size = 0;
    Bytes build_id;
  };
  std::array<std::optional<Vdso>, 2> vdsos{};  // Narrow, and wide. Each is set once.
  StampTable* stamps = nullptr;
};

// Null if the block's stream or codec is unknown.
std::unique_ptr<Run> block_run(wire::Block block, RunContext& context);
std::unique_ptr<Run> process_run(wire::Process process, RunContext& context);
std::unique_ptr<Run> loss_run(const Record& loss, RunContext& context);

// Blocks that nobody needs unpacked. Each is kept until a watermark has passed it, for one purpose: a record is late if
// a later one has gone out before it, and that one may lie in such a block.
class SkippedBlocks {
 public:
  explicit SkippedBlocks(const RunContext& context) : context_{context} {}

  // The run is null for blocks that were not even read, and that no late record comes before.
  void add(std::unique_ptr<Run> run, std::uint64_t first_ns, std::uint64_t last_ns);

  // Drops the blocks that end by `time_ns`, and returns the latest end among them, or 0.
  std::uint64_t drop_until(std::uint64_t time_ns);
  // Unpacks the blocks that begin by `time_ns`. Returns the latest time up to it that it has not told before, or 0.
  std::uint64_t read_until(std::uint64_t time_ns);

 private:
  // Far more than arrive between two watermarks.
  static constexpr std::size_t most_blocks = 1024;

  struct Held {
    std::unique_ptr<Run> run;
    std::uint64_t next_ns = 0;
    std::uint64_t last_ns = 0;
    bool opened = false;
  };
  const RunContext& context_;
  std::deque<Held> blocks_;
};

}  // namespace sonde
