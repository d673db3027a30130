#pragma once

#include <stdexcept>

#include "common/link/link.hpp"
#include "common/wire/control.hpp"
#include "host/remote/target.hpp"

namespace sonde {

struct Refused : std::runtime_error {
  using runtime_error::runtime_error;
};

struct Interrupted : std::runtime_error {
  Interrupted() : runtime_error{"interrupted"} {}
};

// Talks with one daemon. If asked to, it replaces a link that breaks.
class Conversation {
 public:
  struct Handlers {
    // Returns true when it has had the last frame.
    std::function<bool(const wire::Frame&)> on_frame;
    // On the first SIGINT, SIGTERM or SIGHUP. Without this, or on a second one, the conversation fails.
    std::function<void()> on_interrupt = {};
    // At the start, and with each new link. Returns true if there is nothing to say.
    std::function<bool(const wire::Greeting&)> on_greeting = {};
    // The link is lost, or is back.
    std::function<void(const std::string&)> on_notice = {};
  };

  explicit Conversation(const Target& target);
  ~Conversation();

  // One question and its answer, over one link.
  void run(const wire::Frame& question, Handlers handlers);
  // Until a handler returns true. The link stays, for another run. Both throw if the device cannot be reached, refuses
  // or is away for too long, and what a handler throws.
  void run(const Handlers& handlers);

  // These are for handlers. A frame is dropped while there is no link.
  void send(const wire::Frame& frame);
  void fail(const std::exception_ptr& failure);
  // A broken link is replaced if that can be done within `time`, once a device has said that it will wait.
  void retry_for(std::chrono::milliseconds time);
  void set_link_timeout(std::chrono::milliseconds time);

  bool is_linked() const;
  // The latest.
  const std::optional<wire::Greeting>& greeting() const;
  asio::io_context& io();

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace sonde
