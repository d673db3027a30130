#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <variant>

#include "common/abi/loss.hpp"
#include "common/abi/target.hpp"

// What every reader yields. Views point into the reader, and last until its next record.
namespace sonde {

// An ftrace event, still in the target's layout. It opens with its format's ID.
struct TraceEvent {
  ByteView payload;
  std::uint32_t buffer = 0;  // Index into Device::buffers.
};

enum class CpuMode : std::uint8_t { unknown, kernel, user, hypervisor, guest_kernel, guest_user };

// A thread's user space when it was sampled: what an unwinder starts from.
struct UserState {
  std::optional<WordSize> word_size;  // The registers' ABI. Nothing for a thread without user space, or registers.
  std::uint64_t register_mask = 0;    // In perf's numbering for the kernel's architecture, whatever the thread's.
  ByteView registers;                 // A 64-bit word in the target's order for each bit of the mask, lowest first.
  ByteView stack;                     // From the stack pointer up.
  bool stack_shed = false;            // The recorder dropped the copy for lack of room.
  std::uint32_t stack_depth = 0;      // Up to the stack's end, if the recorder knew that to lie beyond the copy.
};

// The data that a sampled instruction touched. Each part is there if the recorder asked for it.
struct MemoryAccess {
  std::optional<TargetAddress> address;
  std::optional<std::uint64_t> source;  // A perf_mem_data_src, whose bits lie alike in both byte orders.
  std::optional<std::uint64_t> weight;  // The cost, in the PMU's own unit: mostly cycles.
};

struct Sample {
  std::uint32_t counter = 0;  // Index into Device::counters.
  CpuMode mode = CpuMode::unknown;
  std::optional<TargetAddress> address;
  std::optional<std::uint64_t> period;
  ByteView call_chain;  // 64-bit words in the target's order, innermost first, PERF_CONTEXT_* markers included.
  ByteView tracepoint;  // For a tracepoint's sample, the same as TraceEvent::payload.
  MemoryAccess memory{};
  std::optional<UserState> user;  // If the recorder asked for stack copies.
  bool leaves_cpu = false;        // Taken as its thread was switched out. It stands for the time until ThreadResumed.
};

// Ends at the record's time.
struct Loss {
  const StreamType& type() const { return declared != nullptr ? *declared : type_of(source); }

  StreamKind source = StreamKind::events;
  LossCause cause = LossCause::ring_full;
  std::optional<std::uint64_t> since_ns;
  std::optional<std::uint64_t> count;
  const StreamType* declared = nullptr;  // What the recording says of `source`. It lasts as long as the reader.
};

// Whether records of the kind `wanted` may be among those of a loss. Some kinds only carry others.
bool may_hold(StreamKind lost, StreamKind wanted);

// A record of a stream that this program knows only by the recording's declaration.
struct StreamData {
  const StreamType* stream = nullptr;  // Never null. It lasts as long as the reader.
  ByteView bytes;
};

// A range mapped into the record's process or, with `kernel`, the kernel's image or a module.
struct MapAdded {
  TargetAddress start{};
  TargetAddress end{};
  std::uint64_t offset = 0;
  std::string_view path;  // As the kernel gave it, " (deleted)" and "//anon" included.
  std::optional<std::uint32_t> major;
  std::optional<std::uint32_t> minor;
  std::optional<std::uint64_t> inode;
  std::optional<std::uint64_t> generation;
  ByteView build_id;  // Empty if unknown.
  bool executable = true;
  bool kernel = false;
  bool synthesized = false;
  std::optional<bool> shared{};  // Writes reach the other processes that map the file.
  std::string_view anchor{};     // For the kernel's image in a perf.data: the symbol whose address is `offset`.
};

// A scan of /proc found the record's process. The maps that follow replace those known so far.
struct ProcessScanned {};

struct ThreadNamed {
  std::string_view name;
  bool by_exec = false;  // Its process has a new address space.
};

// A new thread, and a new process if its pid differs from the parent's.
struct ThreadForked {
  std::int32_t parent_pid = 0;
  std::int32_t parent_tid = 0;
  bool synthesized = false;  // Made up by the recorder for a thread that was running already.
};

struct ThreadExited {};

// The record's thread got a CPU again.
struct ThreadResumed {};

struct Record {
  std::uint64_t time_ns = 0;
  std::optional<std::uint32_t> cpu;
  std::optional<std::int32_t> pid;  // The thread group. ftrace does not record it.
  std::optional<std::int32_t> tid;
  std::variant<TraceEvent, Sample, Loss, MapAdded, ProcessScanned, ThreadNamed, ThreadForked, ThreadExited,
               ThreadResumed, StreamData>
      body;
};

// The words that stand for these enums in text and JSON. A value from a newer recorder is "unknown".
std::string_view name_of(CpuMode mode);
std::string_view name_of(LossCause cause);
// The cause as a clause: "the kernel's ring was full".
std::string_view explanation_of(LossCause cause);

}  // namespace sonde
