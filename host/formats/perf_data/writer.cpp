#include "host/formats/perf_data/writer.hpp"

#include <linux/perf_event.h>

#include "common/base/text.hpp"

namespace sonde {
namespace {

constexpr std::uint32_t finished_round_type = 68;
constexpr std::uint64_t round_size = 1 << 20;  // perf holds two rounds in memory, to sort them.

}  // namespace

std::uint64_t common_sample_fields() {
  return PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
         PERF_SAMPLE_PERIOD;
}

std::uint64_t sample_fields_of(const Sample& sample) {
  std::uint64_t fields = 0;
  if (sample.memory.address) fields |= PERF_SAMPLE_ADDR;
  if (!sample.call_chain.empty()) fields |= PERF_SAMPLE_CALLCHAIN;
  if (!sample.tracepoint.empty()) fields |= PERF_SAMPLE_RAW;
  if (sample.user) fields |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  if (sample.memory.weight) fields |= PERF_SAMPLE_WEIGHT;
  if (sample.memory.source) fields |= PERF_SAMPLE_DATA_SRC;
  return fields;
}

bool PerfRecordWriter::write(const Record& record, const Sample& sample, const PerfSource& source) {
  const auto holds = [&](std::uint64_t field) { return (source.fields & field) != 0; };
  body_.u64(source.id).u64(value_of(sample.address.value_or(TargetAddress{})));
  add_task(record).u64(record.time_ns);
  if (holds(PERF_SAMPLE_ADDR)) body_.u64(value_of(sample.memory.address.value_or(TargetAddress{})));
  // Not -1, as in other records: perf report -C indexes a bitmap with it.
  body_.u32(record.cpu.value_or(0)).u32(0).u64(sample.period.value_or(1));
  if (holds(PERF_SAMPLE_CALLCHAIN)) body_.u64(sample.call_chain.size() / 8).bytes(sample.call_chain);
  if (holds(PERF_SAMPLE_RAW))
    body_.u32((4 + sample.tracepoint.size() + 7) / 8 * 8 - 4).bytes(sample.tracepoint).align(8);
  if (holds(PERF_SAMPLE_REGS_USER)) add_user_state(sample.user.value_or(UserState{}));
  if (holds(PERF_SAMPLE_WEIGHT)) body_.u64(sample.memory.weight.value_or(0));
  if (holds(PERF_SAMPLE_DATA_SRC)) body_.u64(sample.memory.source.value_or(0));
  return end_record(PERF_RECORD_SAMPLE, static_cast<unsigned>(sample.mode));
}

void PerfRecordWriter::add_user_state(const UserState& user) {
  if (!user.word_size || user.registers.empty()) {
    body_.u64(PERF_SAMPLE_REGS_ABI_NONE);
  } else {
    body_.u64(user.word_size == WordSize::bits32 ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64);
    body_.bytes(user.registers);
  }
  // As the kernel does, shorten a copy to the room that is left, less that of the sizes and the later fields.
  constexpr std::size_t room = UINT16_MAX / 8 * 8 - 40;
  const auto stack = user.stack.first(std::min(user.stack.size(), room - std::min(room, body_.size())));
  body_.u64((stack.size() + 7) / 8 * 8);
  if (!stack.empty()) body_.bytes(stack).align(8).u64(stack.size());
}

bool PerfRecordWriter::write(const Record& record, const MapAdded& map) {
  constexpr std::uint32_t readable = 1, writable = 2, executable = 4, shared = 1, not_shared = 2;
  unsigned misc = map.kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
  if (!map.executable) misc |= PERF_RECORD_MISC_MMAP_DATA;
  (map.kernel ? body_.i32(-1).i32(0) : add_task(record)).u64(value_of(map.start));
  body_.u64(value_of(map.end) - value_of(map.start)).u64(map.offset);

  const bool by_build_id = !map.build_id.empty() && map.build_id.size() <= longest_build_id;
  const bool identified = !map.kernel && (by_build_id || map.inode);
  if (identified) {
    if (by_build_id) {
      misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
      body_.u8(map.build_id.size()).zeros(3).bytes(map.build_id).zeros(longest_build_id - map.build_id.size());
    } else {
      body_.u32(map.major.value_or(0)).u32(map.minor.value_or(0)).u64(*map.inode).u64(map.generation.value_or(0));
    }
    body_.u32(readable | (map.executable ? executable : writable));
    body_.u32(!map.shared ? 0 : *map.shared ? shared : not_shared);
  }
  body_.name(std::string{map.path}.append(map.anchor)).align(8);
  return end_side_record(identified ? PERF_RECORD_MMAP2 : PERF_RECORD_MMAP, misc, record);
}

bool PerfRecordWriter::write(const Record& record, const ThreadNamed& named) {
  // perf prints a name as it is.
  add_task(record).name(printable(named.name)).align(8);
  return end_side_record(PERF_RECORD_COMM, named.by_exec ? PERF_RECORD_MISC_COMM_EXEC : 0, record);
}

bool PerfRecordWriter::write(const Record& record, const ThreadForked& forked) {
  body_.i32(record.pid.value_or(-1)).i32(forked.parent_pid).i32(record.tid.value_or(-1)).i32(forked.parent_tid);
  body_.u64(record.time_ns);
  return end_side_record(PERF_RECORD_FORK, forked.synthesized ? PERF_RECORD_MISC_FORK_EXEC : 0, record);
}

bool PerfRecordWriter::write(const Record& record, const ThreadExited&) {
  body_.i32(record.pid.value_or(-1)).i32(-1).i32(record.tid.value_or(-1)).i32(-1).u64(record.time_ns);
  return end_side_record(PERF_RECORD_EXIT, 0, record);
}

bool PerfRecordWriter::write(const Record& record, const ThreadResumed&) {
  return end_side_record(PERF_RECORD_SWITCH, 0, record);
}

bool PerfRecordWriter::write(const Record& record, const Loss& loss) {
  if (loss.cause == LossCause::throttled) {
    body_.u64(record.time_ns).u64(side_id).u64(side_id);
    return end_side_record(PERF_RECORD_THROTTLE, 0, record);
  }
  if (loss.cause == LossCause::driver && loss.count) {
    body_.u64(*loss.count);
    return end_side_record(PERF_RECORD_LOST_SAMPLES, 0, record);
  }
  lost_ += loss.count.value_or(0);
  body_.u64(side_id).u64(loss.count.value_or(0));
  return end_side_record(PERF_RECORD_LOST, 0, record);
}

// perf keeps a module's map under a newer one, but drops whichever map holds a kernel symbol that is unregistered.
void PerfRecordWriter::write_module_gone(const Record& record, TargetAddress start) {
  body_.u64(value_of(start)).u32(0).u16(PERF_RECORD_KSYMBOL_TYPE_UNKNOWN).u16(PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER);
  body_.name("").align(8);
  end_side_record(PERF_RECORD_KSYMBOL, 0, record);
}

// perf report's "Total Lost Samples" leaves LOST records out, so perf record ends with their sum, at time 0.
void PerfRecordWriter::write_total_of_losses() {
  if (lost_ == 0) return;
  body_.u64(lost_);
  end_side_record(PERF_RECORD_LOST_SAMPLES, 0, {0, 0, 0, 0, {}});
}

TargetBytes& PerfRecordWriter::add_task(const Record& record) {
  return body_.i32(record.pid.value_or(-1)).i32(record.tid.value_or(-1));
}

bool PerfRecordWriter::end_side_record(std::uint32_t type, unsigned misc, const Record& record) {
  add_task(record).u64(record.time_ns).u32(record.cpu.value_or(UINT32_MAX)).u32(0).u64(side_id);
  return end_record(type, misc);
}

bool PerfRecordWriter::end_record(std::uint32_t type, unsigned misc) {
  const auto size = 8 + body_.size();
  if (size <= UINT16_MAX) {
    header_.clear();
    if (out_.size() - round_start_ >= round_size) {
      round_start_ = out_.size();
      header_.u32(finished_round_type).u16(0).u16(8);
    }
    out_.write(header_.u32(type).u16(misc).u16(size).view());
    out_.write(body_.view());
  }
  body_.clear();
  return size <= UINT16_MAX;
}

}  // namespace sonde
