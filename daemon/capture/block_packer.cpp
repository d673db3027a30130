#include "daemon/capture/block_packer.hpp"

#include <algorithm>
#include <array>

#include "common/abi/perf_record.hpp"
#include "daemon/sources/loss_sums.hpp"

namespace sonde {
namespace {

void count_record(wire::Block& block, std::uint64_t time_ns) {
  block.first_ns = block.count++ == 0 ? time_ns : std::min(block.first_ns, time_ns);
  block.last_ns = std::max(block.last_ns, time_ns);
}

wire::Block count_perf_records(const RawBlock& raw) {
  wire::Block block;
  constexpr auto order = std::endian::native;
  for (auto bytes = raw.bytes(), rest = bytes; const auto record = take_perf_record(rest, order); bytes = rest) {
    count_record(block, perf_record_time(bytes.first(bytes.size() - rest.size())));
    // Such a sample ends with its register ABI.
    if (raw.stacks_size && Cursor{record->body.last(8), order}.u64() != 0) ++block.stack_count;
  }
  return block;
}

wire::Block count_timed_records(const RawBlock& raw) {
  wire::Block block;
  for (Cursor in{raw.bytes(), std::endian::native}; in.ok() && !in.rest().empty(); in.take(in.u32()))
    count_record(block, in.u64());
  return block;
}

// The repeats in stack copies are long. Searching at every sixth byte costs a tenth more bytes, for less work.
Bytes pack_stacks(SourceContext& context, ByteView stacks) {
  if (context.request.effort != wire::Effort::automatic) return context.compressor.compress(stacks);
  return context.compressor.compress(stacks, std::array{wire::Compressor::Part{stacks.size(), 6}});
}

}  // namespace

BlockPacker::BlockPacker(SourceContext& context, BlockQueue& queue, std::size_t page_ring)
    : context_{context}, queue_{queue}, pages_{context.description.abi()}, pace_{context.request.effort, page_ring} {}

void BlockPacker::add(const RawBlock& raw) {
  if (held_ && (held_->stream != raw.stream || raw.size > wire::PagePacker::largest_addition)) flush();
  switch (type_of(raw.stream.kind, context_.description.streams).encoding) {
    case StreamEncoding::trace_pages:
      return add_pages(raw);
    case StreamEncoding::perf_records:
      return add_records(raw, count_perf_records(raw));
    case StreamEncoding::timed_records:
      return add_records(raw, count_timed_records(raw));
    case StreamEncoding::none:
      throw std::logic_error{"a source has filled a stream that it did not declare"};
  }
}

void BlockPacker::add_pages(const RawBlock& raw) {
  if (held_) {
    pages_.split_more(raw.bytes(), *held_);
  } else {
    held_ = wire::Block{};
    held_->stream = raw.stream;
    pages_.split(raw.bytes(), *held_);
  }
  pace_.note(raw, held_->last_ns);
  if (!raw.is_cut || !pages_.keep_open()) flush();
}

void BlockPacker::flush() {
  auto block = std::exchange(held_, std::nullopt);
  if (!block || !is_worth_packing(*block)) return;
  pages_.pack(context_.compressor, pace_.packing_for(*block, queue_.is_backed_up()), *block);
  queue(std::move(*block));
}

void BlockPacker::add_records(const RawBlock& raw, wire::Block block) {
  block.stream = raw.stream;
  if (!is_worth_packing(block)) return;
  std::optional<Bytes> amended;
  for (const auto& source : context_.sources) {
    if (auto records = source->amend(raw.stream, amended ? *amended : raw.bytes())) amended = std::move(records);
  }
  block.data = context_.compressor.compress(amended ? *amended : raw.bytes());
  if (block.stack_count != 0 && queue_.has_room_for_stacks()) block.stacks = pack_stacks(context_, raw.stacks());
  queue(std::move(block));
}

bool BlockPacker::is_worth_packing(const wire::Block& block) {
  if (block.count == 0) return false;
  if (queue_.has_room_for(block.stream)) return true;
  queue_.add(loss_of(block));
  return false;
}

void BlockPacker::queue(wire::Block block) {
  packed_ += block.data.size() + block.stacks.size();
  queue_.add(std::move(block));
}

}  // namespace sonde
