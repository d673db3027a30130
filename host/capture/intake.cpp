#include "host/capture/intake.hpp"

#include "common/wire/archive.hpp"

namespace sonde {
namespace {

// Less than the smallest window that a daemon can have, or it would wait for the timer.
constexpr std::size_t sync_size = 32 * 1024;
// Each acknowledgement wakes the device. At this pace they take the place of our pings.
constexpr std::chrono::milliseconds sync_interval{1700};

}  // namespace

Intake::Intake(asio::io_context& io, DiskThreads& pool, wire::RecordingWriter& writer, wire::Request request,
               Handlers handlers)
    : pool_{pool}, writer_{writer}, request_{std::move(request)}, handlers_{std::move(handlers)}, sync_due_{io} {
  if (!writer.description()) return;
  request_.recording_id = writer.description()->recording_id;
  sync();  // Whoever wrote it may not have.
}

bool Intake::greet(const wire::Greeting& greeting) {
  if (greeting.recording_id == id()) {
    handlers_.send(wire::encode(wire::Resume{id(), writer_.sequence()}));
    handlers_.send(wire::encode(wire::Acknowledgement{safe_sequence_}));
  } else if (writer_.sequence() == 0) {
    handlers_.send(wire::encode(request_));
  } else {
    return false;
  }
  if (stopping_) stop();
  return true;
}

ByteView Intake::take(const wire::Frame& frame) {
  if (frame.sequence <= writer_.sequence() || writer_.end()) return {};
  const auto written = writer_.write(frame);
  unsynced_bytes_ += written.size();
  plan_sync();
  return written;
}

void Intake::stop() {
  stopping_ = true;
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
    plan_sync();
  };
  pool_.run(writer_.sync_task(), done);
}

}  // namespace sonde
