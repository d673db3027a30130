#include "host/decode/perf/record_decoder.hpp"

#include <linux/perf_event.h>

#include <algorithm>

namespace sonde {
namespace {

bool has(std::uint64_t bits, std::uint64_t bit) { return (bits & bit) != 0; }

std::size_t words(std::uint64_t bits, std::uint64_t among) {
  return 8 * static_cast<std::size_t>(std::popcount(bits & among));
}

// `count` comes from the record, so the product could wrap.
ByteView take_array(Cursor& in, std::uint64_t count, std::size_t item_size) {
  return in.take(std::min<std::uint64_t>(count, 1 << 16) * item_size);
}

// -1 is the kernel's word for a task that is too far into its exit to have a pid. Older kernels give 0, which
// within a process cannot be the idle thread.
void read_task(Cursor& in, Record& out) {
  const auto known = [](std::int32_t id) { return id < 0 ? std::nullopt : std::optional{id}; };
  out.pid = known(in.i32());
  out.tid = known(in.i32());
  if (out.tid == 0 && out.pid > 0) out.tid.reset();
}

void read_cpu(Cursor& in, Record& out) {
  const auto cpu = in.u32();
  if (cpu != UINT32_MAX) out.cpu = cpu;
  in.u32();
}

CpuMode mode_of(const PerfRecord& record) {
  const auto mode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
  return mode <= PERF_RECORD_MISC_GUEST_USER ? static_cast<CpuMode>(mode) : CpuMode::unknown;
}

void skip_counter_values(Cursor& in, std::uint64_t format) {
  const auto values = has(format, PERF_FORMAT_GROUP) ? in.u64() : 1;
  in.take(words(format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
  take_array(in, values, 8 + words(format, PERF_FORMAT_ID | PERF_FORMAT_LOST));
}

void skip_branches(Cursor& in, std::uint64_t branch_type) {
  constexpr std::uint64_t with_counters = 1 << 19;  // PERF_SAMPLE_BRANCH_COUNTERS, from Linux 6.8.
  const auto count = in.u64();
  in.take(words(branch_type, PERF_SAMPLE_BRANCH_HW_INDEX));
  take_array(in, count, 24 + words(branch_type, with_counters));
}

UserState read_user_state(Cursor& in, const PerfLayout& layout) {
  UserState user;
  if (const auto abi = has(layout.sample_type, PERF_SAMPLE_REGS_USER) ? in.u64() : 0; abi != 0) {
    user.word_size = register_word_size(abi);
    user.register_mask = layout.user_registers;
    user.registers = in.take(words(layout.user_registers, UINT64_MAX));
  }
  if (const auto size = has(layout.sample_type, PERF_SAMPLE_STACK_USER) ? in.u64() : 0; size != 0) {
    // Past what the kernel could copy lies whatever was in its ring before.
    const auto room = in.take(size);
    user.stack = room.first(static_cast<std::size_t>(std::min<std::uint64_t>(in.u64(), room.size())));
  }
  return user;
}

// In the order of perf_output_sample in kernel/events/core.c, which is not the order of the bits.
void read_sample(Cursor& in, const PerfRecord& record, const PerfLayout& layout, Record& out) {
  const auto type = layout.sample_type;
  auto& sample = out.body.emplace<Sample>();
  sample.counter = layout.counter;
  sample.mode = mode_of(record);
  in.take(words(type, PERF_SAMPLE_IDENTIFIER));
  if (has(type, PERF_SAMPLE_IP)) sample.address = TargetAddress{in.u64()};
  if (has(type, PERF_SAMPLE_TID)) read_task(in, out);
  if (has(type, PERF_SAMPLE_TIME)) out.time_ns = in.u64();
  if (has(type, PERF_SAMPLE_ADDR)) sample.memory.address = TargetAddress{in.u64()};
  in.take(words(type, PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
  if (has(type, PERF_SAMPLE_CPU)) read_cpu(in, out);
  sample.period = has(type, PERF_SAMPLE_PERIOD) ? std::optional{in.u64()} : layout.fixed_period;
  if (has(type, PERF_SAMPLE_READ)) skip_counter_values(in, layout.read_format);
  if (has(type, PERF_SAMPLE_CALLCHAIN)) sample.call_chain = take_array(in, in.u64(), 8);
  if (has(type, PERF_SAMPLE_RAW)) {
    const auto raw = in.take(in.u32());
    if (layout.tracepoint) sample.tracepoint = raw;
  }
  constexpr std::uint64_t user_state = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  if (!has(type, user_state | PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC)) return;
  if (has(type, PERF_SAMPLE_BRANCH_STACK)) skip_branches(in, layout.branch_sample_type);
  if (has(type, user_state)) sample.user = read_user_state(in, layout);
  // The struct's first member, the access's latency, is the word's lower half in both byte orders.
  if (has(type, PERF_SAMPLE_WEIGHT_TYPE)) {
    sample.memory.weight = in.u64() & (has(type, PERF_SAMPLE_WEIGHT) ? UINT64_MAX : UINT32_MAX);
  }
  if (has(type, PERF_SAMPLE_DATA_SRC)) sample.memory.source = in.u64();
}

// Removes the sample_id trailer from the end of a record that is no sample, and reads it. Only a switch is about the
// thread that was running.
bool take_trailer(ByteView& body, const PerfLayout& layout, bool is_switch, Record& out) {
  const auto type = layout.sample_id_all ? layout.sample_type : 0;
  const auto size = words(type, PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                    PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
  if (size > body.size()) return false;
  Cursor in{body.last(size), layout.byte_order};
  body = body.first(body.size() - size);
  if (has(type, PERF_SAMPLE_TID) && is_switch) {
    read_task(in, out);
  } else {
    in.take(words(type, PERF_SAMPLE_TID));
  }
  if (has(type, PERF_SAMPLE_TIME)) out.time_ns = in.u64();
  in.take(words(type, PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
  if (has(type, PERF_SAMPLE_CPU)) read_cpu(in, out);
  return true;
}

void read_map(Cursor& in, const PerfRecord& record, Record& out) {
  constexpr std::uint32_t prot_exec = 4;
  constexpr std::uint32_t map_shared = 1;
  constexpr std::size_t build_id_room = 20;
  read_task(in, out);
  auto& map = out.body.emplace<MapAdded>();
  const auto start = in.u64();
  map.start = TargetAddress{start};
  map.end = TargetAddress{start + std::min(in.u64(), UINT64_MAX - start)};
  map.offset = in.u64();
  map.kernel = mode_of(record) == CpuMode::kernel || mode_of(record) == CpuMode::guest_kernel;
  map.executable = !has(record.misc, PERF_RECORD_MISC_MMAP_DATA);
  if (record.type == PERF_RECORD_MMAP2) {
    if (has(record.misc, PERF_RECORD_MISC_MMAP_BUILD_ID)) {
      const std::size_t size = in.u8();
      in.take(3);
      const auto room = in.take(build_id_room);
      map.build_id = room.first(std::min(size, room.size()));
    } else {
      map.major = in.u32();
      map.minor = in.u32();
      map.inode = in.u64();
      map.generation = in.u64();
    }
    const auto protection = in.u32();
    if (protection != 0) map.executable = has(protection, prot_exec);
    if (const auto flags = in.u32(); flags != 0) map.shared = has(flags, map_shared);
  }
  map.path = text_before_nul(in.rest());
  if (map.kernel) out.pid = out.tid = std::nullopt;
}

// The kernel never writes 0. `sonde export` does, for a gap of unknown size.
std::optional<std::uint64_t> lost_count(std::uint64_t count) {
  return count != 0 ? std::optional{count} : std::nullopt;
}

void read_fork_or_exit(Cursor& in, const PerfRecord& record, Record& out) {
  ThreadForked fork;
  out.pid = in.i32();
  fork.parent_pid = in.i32();
  out.tid = in.i32();
  fork.parent_tid = in.i32();
  fork.synthesized = has(record.misc, PERF_RECORD_MISC_FORK_EXEC);
  const auto time_ns = in.u64();
  if (out.time_ns == 0) out.time_ns = time_ns;
  out.body = fork;
  if (record.type == PERF_RECORD_EXIT) out.body = ThreadExited{};
}

}  // namespace

std::optional<WordSize> register_word_size(std::uint64_t abi) {
  if (abi == PERF_SAMPLE_REGS_ABI_32) return WordSize::bits32;
  return abi == PERF_SAMPLE_REGS_ABI_64 ? std::optional{WordSize::bits64} : std::nullopt;
}

PerfDecoded decode_perf_record(const PerfRecord& record, const PerfLayout& layout, Record& out) {
  out = {};
  ByteView body = record.body;
  const bool is_switch = record.type == PERF_RECORD_SWITCH || record.type == PERF_RECORD_SWITCH_CPU_WIDE;
  const bool trailer_ok = record.type == PERF_RECORD_SAMPLE || take_trailer(body, layout, is_switch, out);
  Cursor in{body, layout.byte_order};
  switch (record.type) {
    case PERF_RECORD_SAMPLE:
      read_sample(in, record, layout, out);
      break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
      read_map(in, record, out);
      break;
    case PERF_RECORD_COMM:
      read_task(in, out);
      out.body = ThreadNamed{text_before_nul(in.rest()), has(record.misc, PERF_RECORD_MISC_COMM_EXEC)};
      break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
      read_fork_or_exit(in, record, out);
      break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
      if (trailer_ok && (has(record.misc, PERF_RECORD_MISC_SWITCH_OUT) || !out.tid)) return PerfDecoded::unused;
      out.body = ThreadResumed{};
      break;
    case PERF_RECORD_LOST:
      in.u64();
      out.body = Loss{StreamKind::records, LossCause::ring_full, std::nullopt, lost_count(in.u64())};
      break;
    case PERF_RECORD_LOST_SAMPLES:
      out.body = Loss{StreamKind::samples, LossCause::driver, std::nullopt, in.u64()};
      break;
    case PERF_RECORD_THROTTLE:
      out.body = Loss{StreamKind::samples, LossCause::throttled, std::nullopt, std::nullopt};
      break;
    default:
      return PerfDecoded::unused;
  }
  return trailer_ok && in.ok() ? PerfDecoded::ok : PerfDecoded::damaged;
}

}  // namespace sonde
