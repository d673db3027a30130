#include "daemon/sources/perf/record_packers.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "common/abi/perf_record.hpp"
#include "common/abi/stack_depth.hpp"
#include "daemon/sources/perf/stack_mask.hpp"

namespace sonde {
namespace {

// 0 is also any task outside our pid namespace.
bool is_idle_or_ours(std::int32_t pid) {
  static const auto own_pid = ::getpid();
  return pid <= 0 || pid == own_pid;
}

std::size_t size_of_fields(std::uint64_t fields) { return 8 * static_cast<std::size_t>(std::popcount(fields)); }

// In words that are masked and bytes that are sent, which take about 30 instructions each. A copy of 64 KiB that is all
// new, as in each block, takes a sixth of a second's.
constexpr std::int64_t long_copy_credit = 96 * 1024;
constexpr std::size_t credited_processes = 16;

}  // namespace

StackPacker::StackPacker(const StackSettings& settings, std::size_t slots, Threads threads, wire::Stream stream,
                         std::uint64_t sample_type)
    : shape_{settings.shape()},
      registers_{settings.registers},
      code_maps_{settings.code_maps},
      extents_{settings.extents},
      credits_(settings.size_is_ours ? credited_processes : 0, Credit{long_copy_credit, long_copy_credit}),
      masked_registers_(shape_.register_bytes),
      threads_{threads},
      stream_{stream},
      before_chain_size_{size_of_fields(sample_type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD))},
      tail_size_{size_of_fields(sample_type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC))},
      stack_pointer_offset_{registers_.offset_of(registers_.stack_pointer)},
      stacks_limit_{settings.stacks_room() - shape_.encoded_bound()},
      encoder_{shape_, slots},
      samples_(StackSettings::samples_room),
      stacks_(settings.stacks_room()) {}

// A sample can be newer than this round's drain of the task records, and lie in code that was mapped since.
void StackPacker::begin(Sink& sink, std::uint64_t until_ns) {
  if (code_maps_) code_maps_->catch_up(sink, until_ns);
}

// The fields are those of sample_sample_type, with or without the period, and perhaps those of memory_sample_type.
// Flattened, since the linker would take the Cursor that is built for size.
[[gnu::flatten]] StackPacker::Parts StackPacker::parts_of(ByteView record) const {
  constexpr auto order = std::endian::native;
  Parts parts;
  Cursor in{record, order};
  in.take(16);
  parts.pid = in.i32();
  parts.tid = in.u32();
  parts.time_ns = in.u64();
  in.take(before_chain_size_);
  in.take(8 * std::min<std::uint64_t>(in.u64(), UINT16_MAX));
  parts.head = record.first(record.size() - in.rest().size());
  parts.abi = in.u64();
  auto& [registers, stack] = parts.copy;
  registers = in.take(parts.abi != PERF_SAMPLE_REGS_ABI_NONE ? shape_.register_bytes : 0);
  stack = in.take(in.u64());
  parts.stack_room = stack.size();
  // Past what the kernel could copy lies whatever was in its ring before.
  if (!stack.empty()) stack = Cursor{stack, order}.take(in.u64());
  parts.tail = in.take(tail_size_);
  parts.is_sound = in.ok() && stack.size() <= shape_.stack_size;
  return parts;
}

void StackPacker::take(Sink& sink, ByteView record) {
  constexpr auto order = std::endian::native;
  if (record.size() < 4 || load<std::uint32_t>(record.data(), order) != PERF_RECORD_SAMPLE) return;
  const Parts parts = parts_of(record);
  const auto& [pid, tid, time_ns, abi, head, tail, copy, stack_room, is_sound] = parts;
  if (threads_ == Threads::others && is_idle_or_ours(pid)) return;
  const auto size = static_cast<std::uint16_t>(head.size() + tail.size() + sizeof abi);
  if (!is_sound || size > StackSettings::samples_room)
    return sink.lose({stream_, LossCause::damage, time_ns, time_ns, 1});

  if (samples_size_ + size > samples_.size() || stacks_size_ > stacks_limit_) flush(sink);
  std::uint8_t* const sample = &samples_[std::exchange(samples_size_, samples_size_ + size)];
  std::uint8_t* const end = std::copy_n(tail.data(), tail.size(), std::copy_n(head.data(), head.size(), sample));
  std::memcpy(end, &abi, sizeof abi);
  std::memcpy(sample + offsetof(perf_event_header, size), &size, sizeof size);
  if (const auto depth = abi != PERF_SAMPLE_REGS_ABI_NONE ? add_copy(parts) : 0; depth != 0) {
    std::uint8_t* const misc = sample + offsetof(perf_event_header, misc);
    const auto bits = static_cast<std::uint16_t>(load<std::uint16_t>(misc, order) | stack_depth::to_misc(depth));
    std::memcpy(misc, &bits, sizeof bits);
  }
  sink.count_held(record.size());
}

std::uint64_t StackPacker::add_copy(const Parts& parts) {
  constexpr std::size_t short_size = StackSettings::least_own_size;
  const auto tid = static_cast<std::int32_t>(parts.tid);
  const auto word_size = parts.abi == PERF_SAMPLE_REGS_ABI_32 ? WordSize::bits32 : WordSize::bits64;
  auto copy = parts.copy;
  auto address = load<std::uint64_t>(&copy.registers[stack_pointer_offset_], std::endian::native);
  if (word_size == WordSize::bits32) address &= UINT32_MAX;
  const auto extent =
      copy.stack.empty()
          ? StackExtents::Extent{}
          : extents_->extent_of({parts.pid, tid, parts.time_ns, address, copy.stack.size(), parts.stack_room});
  // A full copy of no known stack is mostly heap. It is sent whole as often as that is cheap.
  const bool is_endless = extent.depth == 0 && extent.size == parts.stack_room && extent.size > short_size;
  Credit* credit =
      is_endless && !credits_.empty() ? &credits_[static_cast<std::uint32_t>(parts.pid) % credited_processes] : nullptr;
  const bool is_long = credit == nullptr || credit->is_left_at(parts.time_ns);
  copy.stack = copy.stack.first(is_long ? extent.size : short_size);

  std::optional<StackMask> mask;
  if (code_maps_) {
    mask.emplace(registers_, copy.registers, word_size, code_maps_->code_of(parts.pid, tid, parts.time_ns));
    mask->put_registers(masked_registers_.data());
    copy.registers = masked_registers_;
  }
  const auto size = encoder_.encode(parts.tid, address, copy, &stacks_[stacks_size_], mask ? &*mask : nullptr);
  stacks_size_ += size;
  if (credit != nullptr && is_long) credit->spend(static_cast<std::int64_t>(size + encoder_.changed_words()));
  return extent.depth > parts.stack_room ? extent.depth : 0;
}

void StackPacker::flush(Sink& sink) {
  if (samples_size_ == 0) return;
  sink.add_block(stream_, ByteView{samples_}.first(samples_size_), ByteView{stacks_}.first(stacks_size_));
  samples_size_ = 0;
  stacks_size_ = 0;
  encoder_.reset();
}

void TaskPacker::take(Sink& sink, ByteView record) {
  code_maps_->note(record);
  sink.add(stream_, record);
}

// The trailer names the thread that is running.
void ResumePacker::take(Sink& sink, ByteView record) {
  constexpr std::size_t trailer_size = 16;
  const auto header = Cursor{record, std::endian::native}.take(PerfRecord::header_size + trailer_size);
  if (header.empty()) return;
  const auto misc = load<std::uint16_t>(&header[offsetof(perf_event_header, misc)], std::endian::native);
  const auto pid = Cursor{record.last(trailer_size), std::endian::native}.i32();
  if ((misc & PERF_RECORD_MISC_SWITCH_OUT) != 0 || is_idle_or_ours(pid)) return;
  sink.add(stream_, record);
}

}  // namespace sonde
