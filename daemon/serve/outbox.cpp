#include "daemon/serve/outbox.hpp"

#include <algorithm>

#include "common/base/error.hpp"

namespace sonde {
namespace {

std::size_t memory_of(const wire::Frame& frame) {
  constexpr std::size_t allocator_overhead = 16;
  return sizeof frame + frame.payload.capacity() + allocator_overhead;
}

}  // namespace

void Outbox::add(wire::Frame frame) {
  last_sequence_ = frame.sequence;
  size_ += memory_of(frames_.emplace_back(std::move(frame)));
}

const wire::Frame* Outbox::take_unsent() { return all_sent() ? nullptr : &frames_[sent_++]; }

std::size_t Outbox::count_through(std::uint64_t sequence) const {
  if (sequence > last_sequence_) {
    throw SetupError{"the host claims frame " + std::to_string(sequence) + " of " + std::to_string(last_sequence_),
                     "resume the file that this recording went into"};
  }
  return frames_.size() - static_cast<std::size_t>(std::min<std::uint64_t>(last_sequence_ - sequence, frames_.size()));
}

void Outbox::acknowledge(std::uint64_t sequence) {
  const auto count = count_through(sequence);
  for (std::size_t i = 0; i < count; ++i, frames_.pop_front()) size_ -= memory_of(frames_.front());
  sent_ -= std::min(sent_, count);
}

void Outbox::rewind(std::uint64_t sequence) { sent_ = count_through(sequence); }

}  // namespace sonde
