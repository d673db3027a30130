#include "host/formats/sonde/frames.hpp"

#include <array>
#include <utility>

#include "common/wire/archive.hpp"

namespace sonde {
namespace {

// The first such message from `offset` on, unless damage comes before it.
template <class Message>
std::optional<Message> first_message_from(ByteSource& source, std::uint64_t offset) {
  FrameReader frames{source, offset};
  while (const auto frame = frames.next()) {
    if (frames.damaged_bytes() != 0) break;
    if (frame->type == Message::type) return wire::decode<Message>(*frame);
  }
  return std::nullopt;
}

}  // namespace

wire::Index read_index(ByteSource& source) {
  std::array<std::uint8_t, 8> last{};
  const auto size = source.size().value_or(0);
  if (size < last.size() || source.read(size - last.size(), last) != last.size()) return {};
  const auto index_offset = load<std::uint64_t>(last.data(), std::endian::little);
  if (index_offset >= size || size - index_offset > wire::max_payload_size) return {};
  auto index = first_message_from<wire::Index>(source, index_offset);
  if (!index || index->own_offset != index_offset) return {};
  std::uint64_t end = 0;
  for (const wire::BulkStretch& stretch : index->stretches) {
    if (stretch.offset < end || stretch.end <= stretch.offset || stretch.end > index_offset) return {};
    end = stretch.end;
  }
  return std::move(*index);
}

std::optional<wire::End> find_recording_end(ByteSource& source, const wire::Index& index) {
  if (index.entries.empty() || index.entries.back().offset >= index.own_offset) return std::nullopt;
  return first_message_from<wire::End>(source, index.entries.back().offset);
}

std::optional<std::uint64_t> RecordingLedger::admit(const wire::Frame& frame) {
  if (frame.sequence == 0) return 0;
  // Another recording that was appended to this one would be decoded with the wrong description.
  if (end_) {
    ++status_.irregular["frames after the closing one"];
    return std::nullopt;
  }
  if (frame.sequence <= sequence_) {
    ++status_.irregular["repeated frames"];
    return std::nullopt;
  }
  return frame.sequence - std::exchange(sequence_, frame.sequence) - 1;
}

void RecordingLedger::skip_to(const wire::End& end) {
  end_ = end;
  totals_ = end.totals;
}

void RecordingLedger::skip(const wire::BulkStretch& stretch) {
  sequence_ = stretch.sequence;
  counts_blocks_ = false;
}

void RecordingLedger::note_damage(const char* what, std::uint64_t count, std::optional<std::uint64_t> watermark_ns) {
  status_.irregular[what] += count;
  damaged_ = true;
  gap_ = Gap{gap_ ? gap_->since_ns : watermark_ns};
}

// What a damaged frame held is later than the watermark before it. The next one lags behind the data, so the gap ends
// only with the second.
std::optional<Record> RecordingLedger::pass_watermark(std::uint64_t time_ns) {
  return gap_ && std::exchange(gap_->passed_watermark, true) ? close_gap(time_ns) : std::nullopt;
}

std::optional<Record> RecordingLedger::close_gap(std::uint64_t time_ns) {
  if (!gap_) return std::nullopt;
  const Loss loss{StreamKind::frames, LossCause::damage, gap_->since_ns, std::nullopt};
  gap_.reset();
  return Record{time_ns, {}, {}, {}, loss};
}

bool RecordingLedger::has_every_loss_of(const wire::End& end) const {
  return end.totals.lost_exact && end.totals.lost == totals_.lost;
}

void RecordingLedger::conclude(std::uint64_t damaged_bytes, bool inside_frame) {
  if (damaged_bytes != 0) status_.irregular["damaged bytes"] = damaged_bytes;
  if (inside_frame) {
    status_.cut_reason = "it ends inside a frame";
  } else if (!end_) {
    status_.cut_reason = "it ends before the device's closing frame";
  } else if (damaged_ || (counts_blocks_ ? end_->totals != totals_ : end_->totals.lost != totals_.lost)) {
    status_.damaged = true;
    status_.cut_reason = "frames in the middle are missing or unreadable";
  }
  status_.complete = status_.cut_reason.empty();
}

}  // namespace sonde
