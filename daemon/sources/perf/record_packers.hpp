#pragma once

#include <linux/perf_event.h>

#include "common/wire/stack_codec.hpp"
#include "daemon/sources/perf/code_maps.hpp"
#include "daemon/sources/perf/perf_ring.hpp"
#include "daemon/sources/perf/register_set.hpp"
#include "daemon/sources/perf/stack_extents.hpp"

namespace sonde {

struct StackSettings {
  // Left to us, the size is at least this, and a thread's copies may be cut to it.
  static constexpr std::size_t least_own_size = 8 * 1024;
  // Of a block's two parts. The second is closed once the largest copy might not fit.
  static constexpr std::size_t samples_room = 24 * 1024;
  std::size_t stacks_room() const { return std::max<std::size_t>(64 * 1024, shape().encoded_bound() + 32 * 1024); }
  std::size_t block_size() const { return samples_room + stacks_room(); }

  wire::StackShape shape() const { return {8 * static_cast<std::size_t>(std::popcount(registers.mask)), stack_size}; }
  // In the kernel's ring, with the deepest call chain that it allows by default.
  std::size_t largest_sample() const { return stack_size + shape().register_bytes + 1200; }
  // For each thread that a packer remembers.
  std::size_t slot_memory() const { return shape().slot_size() * (code_maps ? 2 : 1); }
  // For the whole recording.
  std::size_t masking_memory() const { return code_maps ? CodeMaps::most_memory : 0; }

  RegisterSet registers;
  std::size_t stack_size = 0;
  std::shared_ptr<CodeMaps> code_maps{};  // To mask the copies by. Null keeps them whole.
  bool size_is_ours = false;
  std::shared_ptr<StackExtents> extents = std::make_shared<StackExtents>();
};

// Splits each sample in two: its other fields followed by its register ABI, and its registers and stack as a
// difference. A block stays open between drains, since each begins with whole stacks.
class StackPacker final : public RecordPacker {
 public:
  enum class Threads : bool { all, others };  // Others than the idle task and our own.
  StackPacker(const StackSettings& settings, std::size_t slots, Threads threads, wire::Stream stream,
              std::uint64_t sample_type);

  void begin(Sink& sink, std::uint64_t until_ns) override;
  void take(Sink& sink, ByteView record) override;
  void flush(Sink& sink) override;

 private:
  struct Parts {
    std::int32_t pid = 0;
    std::uint32_t tid = 0;
    std::uint64_t time_ns = 0;
    std::uint64_t abi = 0;
    ByteView head;  // The fields before the registers,
    ByteView tail;  // and those after the stack.
    wire::StackCopy copy;
    std::size_t stack_room = 0;
    bool is_sound = false;
  };
  Parts parts_of(ByteView record) const;
  // Returns the stack's depth, if that is known to be too much for any copy of ours, and else 0.
  std::uint64_t add_copy(const Parts& parts);

  wire::StackShape shape_;
  RegisterSet registers_;
  std::shared_ptr<CodeMaps> code_maps_;
  std::shared_ptr<StackExtents> extents_;
  std::vector<Credit>
      credits_;  // For long copies whose end is not known, by process. Empty if the user chose the size.
  Bytes masked_registers_;
  Threads threads_;
  wire::Stream stream_;
  std::size_t before_chain_size_;  // Of the fields that only some counters have.
  std::size_t tail_size_;
  std::size_t stack_pointer_offset_;
  std::size_t stacks_limit_;  // Up to which any copy fits.
  wire::StackEncoder encoder_;
  Bytes samples_;
  Bytes stacks_;
  std::size_t samples_size_ = 0;
  std::size_t stacks_size_ = 0;
};

// Passes task records on as they are, and shows them to the code maps.
class TaskPacker final : public RecordPacker {
 public:
  // A ring that is opened anew has missed records.
  TaskPacker(std::shared_ptr<CodeMaps> code_maps, wire::Stream stream)
      : code_maps_{std::move(code_maps)}, stream_{stream} {
    code_maps_->note_gap();
  }

  void note_gap() override { code_maps_->note_gap(); }
  void take(Sink& sink, ByteView record) override;
  void flush(Sink&) override {}

 private:
  std::shared_ptr<CodeMaps> code_maps_;
  wire::Stream stream_;
};

// Of the kernel's switch records, keeps those in which a thread gets a CPU, but for the idle task and our own.
class ResumePacker final : public RecordPacker {
 public:
  explicit ResumePacker(wire::Stream stream) : stream_{stream} {}

  void take(Sink& sink, ByteView record) override;
  void flush(Sink&) override {}

 private:
  wire::Stream stream_;
};

}  // namespace sonde
