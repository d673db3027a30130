#pragma once

#include <array>
#include <chrono>

#include "common/link/channel.hpp"
#include "common/options/command.hpp"
#include "common/wire/frame.hpp"

namespace sonde {

// Frames over a channel, in both directions. Each direction opens with the preamble.
class Link : public std::enable_shared_from_this<Link> {
 public:
  static constexpr std::chrono::seconds default_timeout{15};
  // For a peer that may be busy, or when a new link could not take this one's place.
  static constexpr std::chrono::seconds long_timeout{120};

  struct Handlers {
    std::function<void(const wire::Frame&)> on_frame;
    std::function<void()> on_idle;  // All that was sent has gone to the kernel.
    // The peer left, fell silent or spoke nonsense, or a handler threw. Called at most once, and not after close().
    std::function<void(const std::string& reason)> on_failure;
  };

  // `peer` names the other side in messages. It may send payloads up to `max_payload`.
  Link(asio::io_context& io, std::shared_ptr<Channel> channel, std::string peer, std::size_t max_payload);
  ~Link();

  void start(Handlers handlers);
  // From now on it pings when it has nothing to send, and fails when no byte has come for `timeout`.
  void watch(std::chrono::milliseconds timeout);
  void send(const wire::Frame& frame);
  bool is_open() const { return open_; }
  bool idle() const { return writing_.empty() && queued_.empty(); }
  // Ends our direction once all is sent. The peer then closes, which arrives as a failure.
  void finish();
  void close();
  // From on_frame, while the peer waits for an answer: ends the link, and leaves its channel open to the caller.
  std::shared_ptr<Channel> detach();

 private:
  struct Heartbeat;
  void read();
  void consume(ByteView bytes);
  void write();
  void await_beat();
  void beat();
  void fail(const std::string& reason);
  // Runs a completion unless the link is closed, and turns its exception into a failure.
  void complete(const std::error_code& error, const std::function<void()>& step);

  asio::io_context& io_;
  std::shared_ptr<Channel> channel_;
  std::string peer_;
  Handlers handlers_;
  std::unique_ptr<Heartbeat> heartbeat_;
  Bytes preamble_;
  wire::FrameParser parser_;
  std::array<std::uint8_t, 16384> incoming_{};
  Bytes queued_;
  Bytes writing_;
  bool open_ = true;
  bool write_posted_ = false;
  bool finishing_ = false;
  bool finished_ = false;
};

Option link_timeout_option(std::chrono::milliseconds& timeout);

}  // namespace sonde
