#include "common/wire/stretch_finder.hpp"

#include <algorithm>

#include "common/wire/archive.hpp"

namespace sonde::wire {

void StretchFinder::add(const Frame& frame, std::uint64_t end, std::span<const StreamType> declared) {
  // A file that is resumed may have damage, which a reader must come upon.
  const bool follows = end - frame.wire_size() == open_.end &&
                       frame.sequence == (frame.type == FrameType::round_trip ? 0 : open_.sequence + 1);
  const Role role = follows && open_.watermark_ns != 0 ? take(frame, declared) : Role::maybe_late;
  if (role != Role::passable) close_stretch();
  // Whether a record is late depends on the times inside the blocks that the watermark has not yet passed.
  while (role == Role::maybe_late && !stretches_.empty() && stretches_.back().latest_ns > open_.watermark_ns) {
    stretches_.pop_back();
  }
  if (const auto watermark = decode<Watermark>(frame)) {
    open_.watermark_ns = std::max(open_.watermark_ns, watermark->time_ns);
  }
  open_.sequence = std::max(open_.sequence, frame.sequence);
  open_.end = end;
  if (role != Role::passable) open_.offset = end;
  if (open_.size() >= full_size()) close_stretch();
}

StretchFinder::Role StretchFinder::take(const Frame& frame, std::span<const StreamType> declared) {
  if (frame.type == FrameType::round_trip || decode<Watermark>(frame)) return Role::passable;
  if (frame.type == FrameType::end) return Role::needed;
  if (const auto loss = decode<Loss>(frame); loss && loss->until_ns >= open_.watermark_ns) return Role::needed;
  const auto block = decode<BlockHeader>(frame);
  if (!block || block->first_ns < open_.watermark_ns) return Role::maybe_late;
  const StreamType& type = type_of(block->stream.kind, declared);
  if (type.priority == StreamPriority::state || type.encoding == StreamEncoding::none || block->count == 0) {
    return Role::needed;
  }
  open_.latest_ns = std::max(open_.latest_ns, block->last_ns);
  return Role::passable;
}

void StretchFinder::close_stretch() {
  if (open_.size() >= least_size_) stretches_.push_back(open_);
  open_.offset = open_.end;
  while (stretches_.size() > most_stretches) thin_out();
}

void StretchFinder::thin_out() {
  least_size_ *= 2;
  std::size_t kept = 0;
  for (BulkStretch stretch : stretches_) {
    if (kept != 0 && stretches_[kept - 1].end == stretch.offset && stretches_[kept - 1].size() < full_size()) {
      stretch.offset = stretches_[--kept].offset;
    }
    stretches_[kept++] = stretch;
  }
  stretches_.resize(kept);
  std::erase_if(stretches_, [this](const BulkStretch& stretch) { return stretch.size() < least_size_; });
}

std::vector<BulkStretch> StretchFinder::list(std::uint64_t room) const {
  StretchFinder closed = *this;
  closed.close_stretch();
  while (closed.stretches_.size() > room / stored_size) closed.thin_out();
  return std::move(closed.stretches_);
}

}  // namespace sonde::wire
