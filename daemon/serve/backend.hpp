#pragma once

#include "common/wire/control.hpp"
#include "daemon/capture/feed.hpp"
#include "daemon/serve/request_handler.hpp"
#include "daemon/sources/clock.hpp"

namespace sonde {

class SnapshotProvider;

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
  // Several may run at once. Throws if the request cannot be met. Only if it is sound, and finds no room beside the
  // others, is `make_way` called: that destroys one of their feeds, or returns false.
  virtual std::unique_ptr<Feed> record(const wire::Request& request, Feed::Handlers handlers,
                                       const std::function<bool()>& make_way) = 0;
  // Null without a flight recorder.
  virtual SnapshotProvider* snapshots() { return nullptr; }
  // After the server's own shutdown. `done` is called from the event loop, or at once.
  virtual void shut_down(const std::function<void()>& done) { done(); }
};

}  // namespace sonde
