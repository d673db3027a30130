#include "daemon/sources/perf/record_packers.hpp"

#include <unistd.h>

#include <algorithm>

#include "common/abi/perf_record.hpp"
#include "daemon/sources/perf/stack_mask.hpp"

namespace sonde {
namespace {

// 0 is also any task outside our pid namespace.
bool is_idle_or_ours(std::int32_t pid) {
  static const auto own_pid = ::getpid();
  return pid <= 0 || pid == own_pid;
}

}  // namespace

StackPacker::StackPacker(const StackSettings& settings, std::size_t slots, Threads threads, wire::Stream stream,
                         std::uint64_t sample_type)
    : shape_{settings.shape()},
      registers_{settings.registers},
      code_maps_{settings.code_maps},
      masked_registers_(shape_.register_bytes),
      threads_{threads},
      stream_{stream},
      sample_type_{sample_type},
      encoder_{shape_, slots},
      stacks_(settings.stacks_room()) {
  samples_.reserve(StackSettings::samples_room);
}

// A sample can be newer than this round's drain of the task records, and lie in code that was mapped since.
void StackPacker::begin(Sink& sink, std::uint64_t until_ns) {
  if (code_maps_) code_maps_->catch_up(sink, until_ns);
}

// The fields are those of sample_sample_type, with or without the period, and perhaps those of memory_sample_type.
void StackPacker::take(Sink& sink, ByteView record) {
  constexpr auto order = std::endian::native;
  const auto size_of = [this](std::uint64_t fields) {
    return 8U * static_cast<unsigned>(std::popcount(sample_type_ & fields));
  };
  Cursor in{record, order};
  if (in.u32() != PERF_RECORD_SAMPLE) return;
  in.take(12);
  const auto pid = in.i32();
  const auto tid = in.u32();
  if (threads_ == Threads::others && is_idle_or_ours(pid)) return;
  const auto time_ns = in.u64();
  in.take(size_of(PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD));
  in.take(8 * std::min<std::uint64_t>(in.u64(), UINT16_MAX));
  const auto head = record.first(record.size() - in.rest().size());
  const auto abi = in.take(8);
  const bool has_user = Cursor{abi, order}.u64() != PERF_SAMPLE_REGS_ABI_NONE;
  wire::StackCopy copy{in.take(has_user ? shape_.register_bytes : 0), in.take(in.u64())};
  // Past what the kernel could copy lies whatever was in its ring before.
  if (!copy.stack.empty()) copy.stack = Cursor{copy.stack, order}.take(in.u64());
  const auto tail = in.take(size_of(PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC));
  const auto size = static_cast<std::uint16_t>(head.size() + tail.size() + abi.size());
  if (!in.ok() || copy.stack.size() > shape_.stack_size || size > StackSettings::samples_room) {
    return sink.lose({stream_, LossCause::damage, time_ns, time_ns, 1});
  }

  if (samples_.size() + size > StackSettings::samples_room || stacks_size_ + shape_.encoded_bound() > stacks_.size()) {
    flush(sink);
  }
  for (const ByteView part : {head, tail, abi}) append(samples_, part);
  std::memcpy(&samples_[samples_.size() - size + offsetof(perf_event_header, size)], &size, sizeof size);
  if (has_user) {
    const auto address = load<std::uint64_t>(&copy.registers[registers_.offset_of(registers_.stack_pointer)], order);
    std::optional<StackMask> mask;
    if (code_maps_) {
      const auto word_size = Cursor{abi, order}.u64() == PERF_SAMPLE_REGS_ABI_32 ? WordSize::bits32 : WordSize::bits64;
      mask.emplace(registers_, copy.registers, word_size,
                   code_maps_->code_of(pid, static_cast<std::int32_t>(tid), time_ns));
      mask->put_registers(masked_registers_.data());
      copy.registers = masked_registers_;
    }
    stacks_size_ += encoder_.encode(tid, address, copy, &stacks_[stacks_size_], mask ? &*mask : nullptr);
  }
  sink.count_held(record.size());
}

void StackPacker::flush(Sink& sink) {
  if (samples_.empty()) return;
  sink.add_block(stream_, samples_, ByteView{stacks_}.first(stacks_size_));
  samples_.clear();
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
