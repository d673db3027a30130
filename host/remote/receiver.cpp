#include "host/remote/receiver.hpp"

#include "common/wire/archive.hpp"

namespace sonde {
namespace {

// Less than the smallest window that a daemon can have, or it would wait for the timer.
constexpr std::size_t sync_size = 32 * 1024;
// Each acknowledgement wakes the device. At this pace they take the place of our pings.
constexpr std::chrono::milliseconds sync_interval{1700};

}  // namespace

Intake::Intake(asio::io_context& io, DiskThreads& pool, wire::RecordingWriter& writer, Order order, Handlers handlers)
    : pool_{pool}, writer_{writer}, order_{std::move(order)}, handlers_{std::move(handlers)}, sync_due_{io} {
  if (!writer.description()) return;
  order_.request.recording_id = writer.description()->recording_id;
  sync();  // Whoever wrote it may not have.
}

bool Intake::greet(const wire::Greeting& greeting) {
  awaits_pmus_ = false;
  if (greeting.recording_id == id()) {
    handlers_.send(wire::encode(wire::Resume{id(), writer_.sequence()}));
    handlers_.send(wire::encode(wire::Acknowledgement{safe_sequence_}));
  } else if (writer_.sequence() == 0) {
    awaits_pmus_ = order_.choose_counters != nullptr;
    handlers_.send(awaits_pmus_ ? wire::encode(wire::AskPmus{}) : wire::encode(order_.request));
  } else {
    return false;
  }
  if (!awaits_pmus_) clock_.begin();
  if (stopping_) stop();
  return true;
}

ByteView Intake::take(const wire::Frame& frame) {
  if (const auto pmus = awaits_pmus_ ? wire::decode<wire::Pmus>(frame) : std::nullopt) {
    order_.request.counters = order_.choose_counters(*pmus);
    awaits_pmus_ = false;
    handlers_.send(wire::encode(order_.request));
    clock_.begin();
    if (stopping_) stop();
  }
  clock_.take(frame);
  if (frame.sequence <= writer_.sequence() || writer_.end()) return {};
  const auto written = writer_.write(frame);
  unsynced_bytes_ += written.size();
  plan_sync();
  return written;
}

void Intake::stop() {
  stopping_ = true;
  if (awaits_pmus_) return;
  clock_.ask_last();
  handlers_.send(wire::encode(wire::Stop{}));
}

// The End needs no acknowledgement: its file is closed, and the recording released.
void Intake::plan_sync() {
  if (*syncing_ || unsynced_bytes_ == 0 || writer_.end()) return;
  if (unsynced_bytes_ >= sync_size) return sync();
  if (!sync_due_.is_set()) sync_due_.set(sync_interval, [this] { sync(); });
}

void Intake::sync() {
  sync_due_.cancel();
  unsynced_bytes_ = 0;
  *syncing_ = true;
  const auto done = [this, alive = std::weak_ptr{syncing_},
                     sequence = writer_.sequence()](const std::exception_ptr& failure) {
    if (alive.expired()) return;
    if (failure) return handlers_.on_disk_failure(failure);
    *syncing_ = false;
    safe_sequence_ = sequence;
    handlers_.send(wire::encode(wire::Acknowledgement{sequence}));
    if (!awaits_pmus_) clock_.ask_if_due();
    plan_sync();
  };
  pool_.run(writer_.sync_task(), done);
}

}  // namespace sonde
