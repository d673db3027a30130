#pragma once

#include "common/base/error.hpp"
#include "common/link/link.hpp"
#include "common/wire/archive.hpp"
#include "common/wire/control.hpp"
#include "daemon/capture/feed.hpp"
#include "daemon/sources/clock.hpp"

namespace sonde {

class SnapshotProvider;

// One client's request, and what follows from it. It is destroyed when the client leaves, and before its link.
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

// What a server offers to hosts: this machine's kernel or, in tests, a stand-in.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string hostname() const = 0;
  virtual std::string boot_id() const = 0;
  // On the clock of its recordings.
  virtual std::uint64_t time_ns() const { return now_ns(); }
  // For the greeting: the options of a Request that it honours, and any names of its own.
  virtual std::vector<std::string> capabilities() const { return wire::request_capabilities(); }
  virtual wire::EventNames event_names() const = 0;
  virtual wire::Pmus pmus() const = 0;
  // Throws if the request cannot be met.
  virtual std::unique_ptr<RequestHandler> count(const wire::CountRequest& request, Link& link) = 0;
  // Several may run at once. Throws if the request cannot be met. Only if it is sound, and the feeds that have offered
  // to give way would leave room for it, is `make_way` called: that destroys one of those, or returns false.
  virtual std::unique_ptr<Feed> record(const wire::Request& request, Feed::Handlers handlers,
                                       const std::function<bool()>& make_way) = 0;
  // Null without a flight recorder.
  virtual SnapshotProvider* snapshots() { return nullptr; }
  // Beside the server's own shutdown. `done` is called from the event loop, or at once.
  virtual void shut_down(const std::function<void()>& done) { done(); }
};

}  // namespace sonde
