#include "daemon/capture/sequencer.hpp"

#include <utility>

#include "common/wire/archive.hpp"

namespace sonde {
namespace {

wire::Frame frame_of(const wire::Frame& frame) { return frame; }
wire::Frame frame_of(const auto& message) { return wire::encode(message); }

}  // namespace

Sequencer::Sequencer(const wire::Description& description, Metadata metadata) : metadata_{std::move(metadata)} {
  metadata_.jobs.emplace_front([frame = wire::encode(description)](Frames& out) {
    out.assign(2, frame);
    return false;
  });
}

bool Sequencer::put_metadata() {
  auto& jobs = metadata_.jobs;
  if (is_full_) return false;
  if (jobs.empty()) {
    for (const auto& update : metadata_.updates) update();
  }
  if (jobs.empty()) return false;
  Frames frames;
  if (!jobs.front()(frames)) jobs.pop_front();
  for (auto& frame : frames) {
    if (!admit(std::move(frame))) break;
  }
  return true;
}

bool Sequencer::put(const QueueItem& item) {
  auto frame = std::visit([](const auto& message) { return frame_of(message); }, item);
  if (is_full_) {
    put_closing(std::move(frame));
  } else if (!admit(std::move(frame))) {
    return false;
  }
  if (const auto* block = std::get_if<wire::Block>(&item)) totals_.add(*block);
  if (const auto* loss = std::get_if<wire::Loss>(&item)) totals_.add(*loss);
  return true;
}

bool Sequencer::admit(wire::Frame frame) {
  is_full_ = frame.wire_size() > metadata_.room;
  if (!is_full_) put_closing(std::move(frame));
  return !is_full_;
}

void Sequencer::put_closing(wire::Frame frame) {
  metadata_.room = less_by(metadata_.room, frame.wire_size());
  waiting_size_ += frame.wire_size();
  frame.sequence = ++sequence_;
  waiting_.push_back(std::move(frame));
}

void Sequencer::put_end(std::uint64_t time_ns, const std::string& reason) {
  put_closing(wire::encode(wire::End{time_ns, totals_, reason}));
}

Frames Sequencer::take() {
  waiting_size_ = 0;
  return std::exchange(waiting_, {});
}

}  // namespace sonde
