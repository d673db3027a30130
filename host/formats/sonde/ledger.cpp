#include "host/formats/sonde/ledger.hpp"

#include <utility>

namespace sonde {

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
  } else if (damaged_ || end_->totals != totals_) {
    status_.damaged = true;
    status_.cut_reason = "frames in the middle are missing or unreadable";
  }
  status_.complete = status_.cut_reason.empty();
}

}  // namespace sonde
