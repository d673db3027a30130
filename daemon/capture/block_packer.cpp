#include "daemon/capture/block_packer.hpp"

#include <algorithm>

#include "common/abi/perf_record.hpp"

namespace sonde {
namespace {

void count_record(wire::Block& block, std::uint64_t time_ns) {
  block.first_ns = block.count++ == 0 ? time_ns : std::min(block.first_ns, time_ns);
  block.last_ns = std::max(block.last_ns, time_ns);
}

void count_perf_records(const RawBlock& raw, wire::Block& block) {
  constexpr auto order = std::endian::native;
  for (auto bytes = raw.bytes(), rest = bytes; const auto record = take_perf_record(rest, order); bytes = rest) {
    count_record(block, perf_record_time(bytes.first(bytes.size() - rest.size())));
    // Such a sample ends with its register ABI.
    if (raw.stacks_size && Cursor{record->body.last(8), order}.u64() != 0) ++block.stack_count;
  }
}

void count_timed_records(const RawBlock& raw, wire::Block& block) {
  for (Cursor in{raw.bytes(), std::endian::native}; in.ok() && !in.rest().empty(); in.take(in.u32()))
    count_record(block, in.u64());
}

}  // namespace

BlockPacker::BlockPacker(SourceContext& context, std::size_t page_ring)
    : context_{context},
      pages_{context.description.abi()},
      pace_{context.request.effort, page_ring, context.description.page_size} {}

StreamEncoding BlockPacker::encoding_of(const RawBlock& raw) const {
  return type_of(raw.stream.kind, context_.description.streams).encoding;
}

wire::Block BlockPacker::summarize(const RawBlock& raw) {
  wire::Block block;
  block.stream = raw.stream;
  switch (encoding_of(raw)) {
    case StreamEncoding::trace_pages:
      pages_.split(raw.bytes(), block);
      effort_ = pace_.effort_for(raw, block.last_ns);
      break;
    case StreamEncoding::perf_records:
      count_perf_records(raw, block);
      break;
    case StreamEncoding::timed_records:
      count_timed_records(raw, block);
      break;
    case StreamEncoding::none:
      throw std::logic_error{"a source has filled a stream that it did not declare"};
  }
  return block;
}

void BlockPacker::pack(const RawBlock& raw, wire::Block& block) {
  auto& compressor = context_.compressor;
  if (encoding_of(raw) == StreamEncoding::trace_pages) return pages_.pack(compressor, effort_, block);
  std::optional<Bytes> amended;
  for (const auto& source : context_.sources) {
    if (auto records = source->amend(raw.stream, amended ? *amended : raw.bytes())) amended = std::move(records);
  }
  block.data = compressor.compress(amended ? *amended : raw.bytes());
}

}  // namespace sonde
