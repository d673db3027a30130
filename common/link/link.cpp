#include "common/link/link.hpp"

#include <utility>

#include <asio/io_context.hpp>
#include <asio/post.hpp>

#include "common/base/error.hpp"
#include "common/link/alarm.hpp"
#include "common/options/values.hpp"

namespace sonde {

using namespace std::chrono_literals;

// Silence is counted in beats and not by the clock, so that time in which we were stopped or busy is not the peer's.
struct Link::Heartbeat {
  Alarm next_beat;
  std::chrono::milliseconds timeout{};
  std::chrono::milliseconds silence{};
  bool heard = false;
  bool spoke = false;

  std::chrono::milliseconds interval() const { return std::min<std::chrono::milliseconds>(2s, timeout / 5); }
};

Link::Link(asio::io_context& io, std::shared_ptr<Channel> channel, std::string peer, std::size_t max_payload)
    : io_{io},
      channel_{std::move(channel)},
      peer_{std::move(peer)},
      heartbeat_{new Heartbeat{Alarm{io}}},
      parser_{max_payload} {
  wire::append_preamble(queued_);
}

Link::~Link() = default;

void Link::start(Handlers handlers) {
  handlers_ = std::move(handlers);
  write();
  read();
}

void Link::complete(const std::error_code& error, const std::function<void()>& step) {
  if (!open_) return;
  if (error == asio::error::eof) return fail(peer_ + " closed the connection");
  if (error) return fail("the connection to " + peer_ + " broke: " + error.message());
  try {
    step();
  } catch (const std::exception& failure) {
    fail(failure.what());
  }
}

void Link::read() {
  channel_->read_some(incoming_, [this, self = shared_from_this()](auto error, std::size_t size) {
    complete(error, [&] {
      heartbeat_->heard = true;
      consume(ByteView{incoming_}.first(size));
      if (open_) read();
    });
  });
}

void Link::consume(ByteView bytes) {
  if (preamble_.size() < wire::preamble_size) {
    const auto part = bytes.first(std::min(bytes.size(), wire::preamble_size - preamble_.size()));
    append(preamble_, part);
    bytes = bytes.subspan(part.size());
    if (!wire::has_magic(preamble_)) throw SetupError{peer_ + " does not speak Sonde's protocol", "check the port"};
    if (preamble_.size() == wire::preamble_size) wire::check_version(preamble_, peer_);
  }
  parser_.feed(bytes);
  while (open_) {
    const auto frame = parser_.next();
    if (parser_.damaged_bytes() != 0) throw SetupError{peer_ + " sent a damaged or oversized frame", "check the link"};
    if (!frame) break;
    if (frame->type != wire::FrameType::ping) handlers_.on_frame(*frame);
  }
}

// Frames sent in one turn of the loop leave in one write.
void Link::send(const wire::Frame& frame) {
  if (finishing_ || !open_) return;
  heartbeat_->spoke = true;
  wire::append_frame(queued_, frame);
  if (std::exchange(write_posted_, true)) return;
  asio::post(io_, [this, self = shared_from_this()] {
    write_posted_ = false;
    complete({}, [&] { write(); });
  });
}

void Link::write() {
  if (!writing_.empty()) return;
  if (queued_.empty()) {
    if (finishing_ && !std::exchange(finished_, true)) channel_->finish();
    return;
  }
  writing_.swap(queued_);
  channel_->write(writing_, [this, self = shared_from_this()](auto error, std::size_t) {
    complete(error, [&] {
      writing_.clear();
      write();
      if (idle() && handlers_.on_idle) handlers_.on_idle();
    });
  });
}

void Link::watch(std::chrono::milliseconds timeout) {
  if (std::exchange(heartbeat_->timeout, timeout) == timeout || !open_) return;
  heartbeat_->silence = {};
  await_beat();
}

void Link::await_beat() {
  heartbeat_->next_beat.set(heartbeat_->interval(), [this] {
    const auto self = shared_from_this();  // A failure makes the owner let go.
    complete({}, [&] { beat(); });
  });
}

void Link::beat() {
  heartbeat_->silence = std::exchange(heartbeat_->heard, false) ? 0ms : heartbeat_->silence + heartbeat_->interval();
  if (heartbeat_->silence >= heartbeat_->timeout)
    return fail(peer_ + " has been silent for " + time_text(heartbeat_->timeout));
  if (!heartbeat_->spoke && idle()) send({wire::FrameType::ping, false, 0, {}});
  heartbeat_->spoke = false;
  await_beat();
}

void Link::finish() {
  finishing_ = true;
  if (open_) write();
}

void Link::close() {
  if (!std::exchange(open_, false)) return;
  heartbeat_->next_beat.cancel();
  channel_->close();
}

std::shared_ptr<Channel> Link::detach() {
  open_ = false;
  heartbeat_->next_beat.cancel();
  return channel_;
}

void Link::fail(const std::string& reason) {
  if (!open_) return;
  close();
  handlers_.on_failure(reason);
}

Option link_timeout_option(std::chrono::milliseconds& timeout) {
  return {
      "--link-timeout", "SECONDS", "How long a link may be silent before it counts as dead (15)",
      [&timeout](const std::string& time) { timeout = parse_time("--link-timeout", time, std::chrono::seconds{1}); }};
}

}  // namespace sonde
