#pragma once

#include "common/base/error.hpp"
#include "common/link/link.hpp"
#include "common/wire/archive.hpp"

namespace sonde {

// One client's question, and what follows from it. It is destroyed when the client leaves, and before its link.
// What a call throws goes to the client as a Refusal, and ends the handler.
class RequestHandler {
 public:
  virtual ~RequestHandler() = default;
  virtual void on_frame(const wire::Frame& frame) = 0;
  // The link has sent all that it was given.
  virtual void on_idle() = 0;
  // The daemon will exit. Returns true if it has sent something that needs a moment to leave.
  virtual bool wind_up() { return false; }
};

// Throws if the frame is malformed, or compressed: that could unpack to far more than a host may send.
template <class Message>
Message host_message(const wire::Frame& frame) {
  auto message = frame.compressed ? std::nullopt : wire::decode<Message>(frame);
  if (!message) throw SetupError{"the request is malformed", "use a sonde of the same release as this sonded"};
  return std::move(*message);
}

}  // namespace sonde
