#pragma once

#include <deque>
#include <stdexcept>
#include <variant>

#include "common/base/error.hpp"
#include "common/link/alarm.hpp"
#include "common/link/link.hpp"
#include "common/link/rate_limit.hpp"
#include "common/wire/archive.hpp"
#include "common/wire/control.hpp"
#include "host/remote/target.hpp"

namespace sonde {

class Interrupts;

struct Refused : std::runtime_error {
  using runtime_error::runtime_error;
};

struct Interrupted : std::runtime_error {
  Interrupted() : runtime_error{"interrupted"} {}
};

inline SetupError strange_answer() {
  return {"the device's answer makes no sense", "use a sonded of this sonde's version"};
}

// Talks with one daemon. Whatever waits for it throws if it cannot be reached, refuses, or is away for too long.
class DaemonClient {
 public:
  explicit DaemonClient(const Target& target);
  ~DaemonClient();

  // Requests and their answers, in turn and over one link.

  const wire::Greeting& connect();
  // On the first SIGINT, SIGTERM or SIGHUP it calls `on_interrupt`. Without that, or on a second one, it throws.
  template <class Answer>
  Answer receive(const std::function<void()>& on_interrupt = {}) {
    auto answer = wire::decode<Answer>(next_frame(on_interrupt));
    if (!answer) throw strange_answer();
    return std::move(*answer);
  }
  template <class Answer>
  Answer ask(const auto& request) {
    if (!greeting_) connect();
    send(wire::encode(request));
    return receive<Answer>();
  }

  // A stream, over as many links as it takes.

  struct Handlers {
    // At the start, and with each new link. Returns true if there is nothing to say.
    std::function<bool(const wire::Greeting&)> on_greeting;
    // Returns true when it has had the last frame.
    std::function<bool(const wire::Frame&)> on_frame = {};
    std::function<void()> on_interrupt = {};
    // The link is lost, or is back.
    std::function<void(const std::string&)> on_notice = {};
  };
  // Until a handler returns true, or throws. The link stays, for another run.
  void run(const Handlers& handlers);
  // Ends the run, which throws `failure` if there is one.
  void end_run(const std::exception_ptr& failure);
  // A broken link is replaced if that can be done within `time`, once a device has said that it will wait.
  void retry_for(std::chrono::milliseconds time);
  void set_link_timeout(std::chrono::milliseconds time);

  // The frame is dropped while there is no link.
  void send(const wire::Frame& frame);
  bool is_linked() const { return std::holds_alternative<Linked>(state_); }
  // The latest.
  const std::optional<wire::Greeting>& greeting() const { return greeting_; }
  // Who the latest link leads to, as far as that is not the device's own word.
  const std::string& origin() const { return origin_; }
  asio::io_context& io() { return *io_; }

 private:
  struct Unlinked {};
  struct Connecting {};
  struct BackingOff {
    Alarm next_attempt;
  };
  struct AwaitingGreeting {
    std::shared_ptr<Link> link;
  };
  struct Linked {
    std::shared_ptr<Link> link;
  };

  wire::Frame next_frame(const std::function<void()>& on_interrupt);
  void guarded(const std::function<bool()>& step);
  void open_route();
  void on_connection(const Connection& connection);
  bool on_frame(const wire::Frame& frame);
  bool on_greeting(const wire::Frame& frame);
  void on_break(const std::string& reason, bool lasting);
  void on_interrupt(bool insists);
  void throw_if_refusal(const wire::Frame& frame) const;
  void give_up();
  Link* link() const;
  void unlink();
  void notify(const std::string& text) const;

  std::unique_ptr<asio::io_context> io_;
  std::unique_ptr<Route> route_;
  std::unique_ptr<Interrupts> interrupts_;
  std::variant<Unlinked, Connecting, BackingOff, AwaitingGreeting, Linked> state_;
  std::optional<wire::Greeting> greeting_;
  std::string origin_;
  std::deque<wire::Frame> unread_;      // They came in one read with the frame that ended a run.
  const Handlers* handlers_ = nullptr;  // During a run.
  std::exception_ptr failure_;
  std::chrono::milliseconds link_timeout_ = Link::long_timeout;

  std::chrono::milliseconds retry_time_{};
  BackOff back_off_{std::chrono::seconds{5}};
  Alarm outage_{*io_};
  std::string last_break_;
};

}  // namespace sonde
