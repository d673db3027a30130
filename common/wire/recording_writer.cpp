#include "common/wire/recording_writer.hpp"

#include <algorithm>
#include <utility>

#include "common/wire/archive.hpp"
#include "common/wire/clocks.hpp"
#include "common/wire/opening.hpp"

namespace sonde::wire {
namespace {

constexpr std::size_t most_index_entries = 4096;

}  // namespace

std::size_t RecordingWriter::index_size_bound(std::uint64_t file_size) {
  const auto entries = std::min<std::uint64_t>(file_size / first_index_spacing, most_index_entries);
  return 128 + static_cast<std::size_t>(entries) * sizeof(IndexEntry);
}

void RecordingWriter::adopt(const Frame& frame, std::uint64_t offset) {
  closed_ = frame.type == FrameType::index && end_;
  if (frame.sequence == 0 && frame.type != FrameType::round_trip) return;
  position_.offset = offset;
  add_index_entry();
  position_.offset += frame.wire_size();
  note(frame);
}

ByteView RecordingWriter::write(const Frame& frame) {
  add_index_entry();
  const bool opens = has_tail_ || !started_;
  const auto written = put(frame);
  note(frame);
  if (opens && started_) file_.keep();
  return written;
}

void RecordingWriter::note(const Frame& frame) {
  stretches_.add(frame, position_.offset, description_ ? description_->streams : std::span<const StreamType>{});
  if (frame.sequence == 0 && frame.type == FrameType::round_trip) {
    round_trip_bytes_ += frame.wire_size();
    return;
  }
  sequence_ = frame.sequence;
  if (const auto block = decode<BlockHeader>(frame)) {
    position_.totals.add(*block);
    position_.latest_ns = std::max(position_.latest_ns, block->last_ns);
  } else if (const auto loss = decode<Loss>(frame)) {
    position_.totals.add(*loss);
    const auto kind = loss->stream.kind;
    losses_.add(kind, description_ ? type_of(kind, description_->streams) : type_of(kind), loss->count);
  } else if (frame.type == FrameType::description && !description_) {
    description_ = decode<Description>(frame);
    if (description_) check_streams(*description_);
  } else if (frame.type == FrameType::end) {
    end_ = decode<End>(frame);
  }
  // In an adopted file, Started itself may be damaged.
  started_ = started_ || frame.type == FrameType::started || frame.type == FrameType::watermark || end_;
}

ByteView RecordingWriter::put(const Frame& frame) {
  if (std::exchange(has_tail_, false)) file_.cut(position_.offset);
  buffer_.clear();
  if (position_.offset == 0) append_preamble(buffer_);
  append_frame(buffer_, frame);
  file_.write(buffer_);
  position_.offset += buffer_.size();
  return buffer_;
}

// A full index drops every other entry, so its size does not grow with the recording.
void RecordingWriter::add_index_entry() {
  auto& entries = index_.entries;
  if (position_.offset < (entries.empty() ? 0 : entries.back().offset) + index_spacing_) return;
  if (entries.size() == most_index_entries) {
    for (std::size_t i = 0; i < entries.size() / 2; ++i) entries[i] = entries[2 * i + 1];
    entries.resize(entries.size() / 2);
    index_spacing_ *= 2;
  }
  entries.push_back(position_);
}

std::uint64_t RecordingWriter::room_for_stretches() const {
  // A reader that passed over blocks could not tell that the totals are wrong.
  if (end_ && end_->totals != position_.totals) return 0;
  const auto room = std::max(spare_room_, RoundTrip::room_within(size()));  // No --max-size is below the size.
  return room - std::min(room, round_trip_bytes_);
}

void RecordingWriter::close() {
  if (!started_) return;
  index_.stretches = stretches_.list(room_for_stretches());
  index_.own_offset = position_.offset;
  if (!closed_) put(encode(index_));
  closed_ = end_.has_value();
  if (end_) file_.commit();
}

}  // namespace sonde::wire
