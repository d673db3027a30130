#include "host/remote/receiver.hpp"

#include <utility>

#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/thread_pool.hpp>

#include "common/base/error.hpp"
#include "common/wire/archive.hpp"
#include "common/wire/opening.hpp"
#include "host/formats/byte_source.hpp"

namespace sonde {
namespace {

// Less than the smallest window that a daemon can have, or it would wait for the timer.
constexpr std::size_t sync_size = 32 * 1024;
// Each acknowledgement wakes the device. At this pace they take the place of our pings.
constexpr std::chrono::milliseconds sync_interval{1700};

}  // namespace

DiskThreads::DiskThreads(asio::io_context& io, std::size_t threads)
    : io_{io}, threads_{std::make_unique<asio::thread_pool>(threads)} {}

DiskThreads::~DiskThreads() { threads_->join(); }

void DiskThreads::run(std::function<void()> task, std::function<void(const std::exception_ptr&)> done) {
  asio::post(*threads_, [this, task = std::move(task), done = std::move(done)]() mutable {
    std::exception_ptr failure;
    try {
      std::exchange(task, {})();
    } catch (...) {
      failure = std::current_exception();
    }
    asio::post(io_, [failure, done = std::move(done)] { done(failure); });
  });
}

std::unique_ptr<wire::RecordingWriter> reopen_recording(const std::string& path,
                                                        const std::function<void(std::uint64_t bytes)>& on_progress) {
  const auto left_at = latest_output_for(path);
  auto writer = std::make_unique<wire::RecordingWriter>(path, left_at);
  const auto source = open_source(left_at);
  Bytes start(16);
  start.resize(source->read(0, start));
  if (!start.empty() && !wire::has_magic(start) && !wire::has_first_frame(start)) {
    throw SetupError{left_at + " is not a recording of sonde", "name the file that 'sonde record' was writing"};
  }
  if (start.size() < wire::preamble_size) return writer;
  start.resize(wire::preamble_size);

  wire::FrameParser parser;
  Bytes chunk(1 << 16);
  std::uint64_t sound_bytes = wire::preamble_size;
  for (std::uint64_t offset = sound_bytes; const auto size = source->read_some(offset, chunk); offset += size) {
    on_progress(offset);
    parser.feed(ByteView{chunk}.first(size));
    while (const auto frame = parser.next()) {
      if (sound_bytes == wire::preamble_size) wire::check_preamble(start, frame, left_at);
      if (frame->sequence != 0 && (frame->sequence <= writer->sequence() || writer->end())) {
        throw SetupError{left_at + " holds more than one recording", "name the file that 'sonde record' was writing"};
      }
      writer->adopt(*frame, sound_bytes + parser.damaged_bytes());
      sound_bytes += frame->wire_size();
    }
  }
  if (!writer->description() && (writer->sequence() != 0 || parser.damaged_bytes() != 0)) {
    wire::check_version(start, left_at);
    throw SetupError{left_at + " has a damaged description of the device", "start a new recording"};
  }
  return writer;
}

Receiver::Receiver(asio::io_context& io, DiskThreads& pool, wire::RecordingWriter& writer, RequestTemplate what,
                   const std::string& id, Handlers handlers)
    : pool_{pool}, writer_{writer}, what_{std::move(what)}, handlers_{std::move(handlers)}, sync_due_{io} {
  what_.request.recording_id = writer.description() ? writer.description()->recording_id : id;
  if (writer.description()) sync();  // Whoever wrote it may not have.
}

bool Receiver::greet(const wire::Greeting& greeting, const std::string& origin) {
  state_ = AwaitingLink{};
  // A request may go to another boot than the one before it.
  if (!cache_ || !greeting.holds(id())) {
    cache_.emplace(boot_cache_root(), origin, greeting,
                   [this](std::function<void()> task) { pool_.run(std::move(task), [](const auto&) {}); });
  }
  if (greeting.holds(id())) {
    handlers_.send(wire::encode(wire::Resume{id(), writer_.sequence()}));
    handlers_.send(wire::encode(wire::Acknowledgement{safe_sequence_}));
    start_receiving();
  } else if (writer_.sequence() != 0) {
    return false;
  } else if (what_.needs_pmus()) {
    state_ = AwaitingPmus{greeting};
    handlers_.send(wire::encode(wire::AskPmus{}));
  } else {
    request(greeting, {});
  }
  return true;
}

void Receiver::request(const wire::Greeting& greeting, const wire::Pmus& pmus) {
  auto request = what_.fit_to(greeting, pmus, handlers_.warn);
  cache_->offer(request);
  handlers_.send(wire::encode(request));
  start_receiving();
}

void Receiver::start_receiving() {
  state_ = Receiving{};
  clock_.begin();
  if (stop_wanted_) stop();
}

ByteView Receiver::take(const wire::Frame& frame) {
  if (const auto* awaiting = std::get_if<AwaitingPmus>(&state_)) {
    if (const auto pmus = wire::decode<wire::Pmus>(frame)) request(awaiting->greeting, *pmus);
  }
  clock_.take(frame);
  if (frame.sequence <= writer_.sequence() || writer_.end()) return {};
  if (frame.type == wire::FrameType::part_piece) {
    const auto texts = unwrap(frame);
    return texts ? take(*texts) : ByteView{};
  }
  if (frame.type == wire::FrameType::watermark && cache_) cache_->release();
  const auto written = writer_.write(frame);
  unsynced_bytes_ += written.size();
  plan_sync();
  return written;
}

// What is left out shows as a gap in the file's numbers, so no reader takes the rest for all.
std::optional<wire::Frame> Receiver::unwrap(const wire::Frame& frame) {
  auto texts = cache_ ? cache_->unwrap(frame) : std::nullopt;
  if (!texts && !std::exchange(lacks_a_part_, true)) {
    handlers_.warn(
        "warning: this recording began with formats or symbols from a cache that no longer has them, so its "
        "file lacks them; record again to have them");
  }
  return texts;
}

void Receiver::stop() {
  stop_wanted_ = true;
  if (!std::holds_alternative<Receiving>(state_)) return;
  clock_.ask_last();
  handlers_.send(wire::encode(wire::Stop{}));
}

// The End needs no acknowledgement: its file is closed, and the recording released.
void Receiver::plan_sync() {
  if (*syncing_ || unsynced_bytes_ == 0 || writer_.end()) return;
  if (unsynced_bytes_ >= sync_size) return sync();
  if (!sync_due_.is_set()) sync_due_.set(sync_interval, [this] { sync(); });
}

void Receiver::sync() {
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
    if (std::holds_alternative<Receiving>(state_)) clock_.ask_if_due();
    plan_sync();
  };
  pool_.run(writer_.sync_task(), done);
}

}  // namespace sonde
