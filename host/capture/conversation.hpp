#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/options/address.hpp"
#include "common/wire/frame.hpp"

namespace sonde {

// One exchange with a daemon: connect, send one frame, and take frames until the answer is whole.
class Conversation {
 public:
  struct Handlers {
    // Returns true when it has had the last frame.
    std::function<bool(const wire::Frame&)> on_frame;
    // On the first SIGINT, SIGTERM or SIGHUP, which asks the device to stop. A second one fails the conversation.
    std::function<void()> on_interrupt;
  };

  explicit Conversation(NetworkAddress device);
  ~Conversation();

  // Throws if the device cannot be reached, refuses, falls silent or goes away.
  void run(const wire::Frame& question, const Handlers& handlers);
  // From a handler: asks for more.
  void send(const wire::Frame& frame);
  // Asks the device to stop and send the rest. Any thread may call it.
  void request_stop();

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

// TARGET as the user types it.
NetworkAddress parse_target(const std::string& text);

}  // namespace sonde
