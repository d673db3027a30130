#include "host/remote/client.hpp"

#include <asio/io_context.hpp>

#include "common/base/text.hpp"
#include "common/link/alarm.hpp"
#include "common/link/end_signals.hpp"
#include "common/link/rate_limit.hpp"
#include "common/options/values.hpp"
#include "common/wire/archive.hpp"

namespace sonde {

class Conversation::Loop {
 public:
  explicit Loop(const Target& target) : route_{target.route(io)} {}
  ~Loop() { unlink(); }

  void run(const Handlers& handlers) {
    handlers_ = &handlers;
    io.restart();
    if (linked) guarded([&] { return handlers.on_greeting(*greeting); });
    if (!link_ && !connecting_) connect();
    if (handlers_ != nullptr) io.run();
    if (failure_) std::rethrow_exception(std::exchange(failure_, {}));
  }

  void send(const wire::Frame& frame) {
    if (linked) link_->send(frame);
  }

  // Starts the write of a last answer, which is small enough to leave at once.
  void finish() {
    if (link_) link_->finish();
  }

  void end(const std::exception_ptr& failure) {
    if (handlers_ == nullptr) return;
    handlers_ = nullptr;
    failure_ = failure;
    io.stop();
  }

  void retry_for(std::chrono::milliseconds time) {
    retry_time_ = time;
    if (outage_.is_set() && outage_.time_left() > time) outage_.set(time, [this] { give_up(); });
  }

  void set_link_timeout(std::chrono::milliseconds time) {
    link_timeout_ = time;
    if (link_) link_->watch(time);
  }

  asio::io_context io;
  std::optional<wire::Greeting> greeting;
  bool linked = false;  // The present link has brought its greeting.

 private:
  // What a handler throws is no fault of the link, and a new one would not help.
  void guarded(const std::function<bool()>& step) {
    try {
      if (handlers_ != nullptr && step()) end({});
    } catch (...) {
      end(std::current_exception());
    }
  }

  void connect() {
    connecting_ = true;
    route_->open({[this](const Connection& connection) { talk(connection); },
                  [this](const std::string& reason, bool lasting) { on_break(reason, lasting); }});
  }

  void talk(const Connection& connection) {
    connecting_ = false;
    link_ = std::make_shared<Link>(io, connection.channel, route_->name(), wire::max_payload_size);
    link_->watch(link_timeout_);
    link_->start({[this](const wire::Frame& frame) { guarded([&] { return on_frame(frame); }); },
                  {},
                  [this](const std::string& reason) { on_break(reason + route_->failure_detail(), false); }});
  }

  bool on_frame(const wire::Frame& frame) {
    if (const auto refusal = wire::decode<wire::Refusal>(frame)) {
      throw Refused{"sonded at " + route_->name() + ": " + printable(refusal->text)};
    }
    if (linked) return handlers_->on_frame(frame);
    auto heard = wire::decode<wire::Greeting>(frame);
    if (!heard) throw std::runtime_error{route_->name() + " is not a sonded of this release; check the port"};
    greeting = std::move(heard);
    linked = true;
    back_off_.reset();
    if (outage_.is_set()) notify("the link is back");
    outage_.cancel();
    return handlers_->on_greeting(*greeting);
  }

  void on_break(const std::string& reason, bool lasting) {
    unlink();
    connecting_ = false;
    reason_ = reason;
    if (lasting || !greeting || greeting->keeps_ns == 0 || retry_time_.count() == 0) {
      return end(std::make_exception_ptr(std::runtime_error{reason}));
    }
    if (!outage_.is_set()) {
      notify("warning: " + reason + "; trying again for " + time_text(retry_time_));
      outage_.set(retry_time_, [this] { give_up(); });
    }
    connecting_ = true;
    pause_.set(back_off_.next(), [this] { connect(); });
  }

  void give_up() { end(std::make_exception_ptr(std::runtime_error{"the link did not come back: " + reason_})); }

  void unlink() {
    if (link_) std::exchange(link_, {})->close();
    linked = false;
  }

  void notify(const std::string& text) const {
    if (handlers_ != nullptr && handlers_->on_notice) handlers_->on_notice(text);
  }

  void on_interrupt(bool insists) {
    guarded([&] {
      if (insists || !greeting || !handlers_->on_interrupt) throw Interrupted{};
      handlers_->on_interrupt();
      return false;
    });
  }

  std::unique_ptr<Route> route_;
  Interrupts interrupts_{io, [this](bool insists) { on_interrupt(insists); }};
  const Handlers* handlers_ = nullptr;  // During a run.
  std::exception_ptr failure_;
  std::shared_ptr<Link> link_;
  std::chrono::milliseconds link_timeout_ = Link::long_timeout;
  bool connecting_ = false;

  std::chrono::milliseconds retry_time_{};
  BackOff back_off_{std::chrono::seconds{5}};
  Alarm pause_{io};
  Alarm outage_{io};
  std::string reason_;
};

Conversation::Conversation(const Target& target) : loop_{std::make_unique<Loop>(target)} {}
Conversation::~Conversation() = default;

void Conversation::run(const wire::Frame& question, Handlers handlers) {
  handlers.on_greeting = [&](const wire::Greeting&) {
    send(question);
    return false;
  };
  loop_->run(handlers);
  loop_->finish();
}

void Conversation::run(const Handlers& handlers) { loop_->run(handlers); }
void Conversation::send(const wire::Frame& frame) { loop_->send(frame); }
void Conversation::fail(const std::exception_ptr& failure) { loop_->end(failure); }
void Conversation::retry_for(std::chrono::milliseconds time) { loop_->retry_for(time); }
void Conversation::set_link_timeout(std::chrono::milliseconds time) { loop_->set_link_timeout(time); }
bool Conversation::is_linked() const { return loop_->linked; }
const std::optional<wire::Greeting>& Conversation::greeting() const { return loop_->greeting; }
asio::io_context& Conversation::io() { return loop_->io; }

}  // namespace sonde
