#include "host/remote/client.hpp"

#include <asio/io_context.hpp>

#include "common/base/text.hpp"
#include "common/link/end_signals.hpp"
#include "common/options/values.hpp"
#include "host/remote/boot_cache.hpp"

namespace sonde {

DaemonClient::DaemonClient(const Target& target)
    : io_{std::make_unique<asio::io_context>()},
      route_{target.route(*io_)},
      interrupts_{std::make_unique<Interrupts>(*io_, [this](bool insists) { on_interrupt(insists); })} {}

DaemonClient::~DaemonClient() {
  if (link() != nullptr) link()->close();
}

const wire::Greeting& DaemonClient::connect() {
  run({[](const wire::Greeting&) { return true; }});
  return *greeting_;
}

wire::Frame DaemonClient::next_frame(const std::function<void()>& on_interrupt) {
  const auto keep = [this](const wire::Frame& frame) {
    unread_.push_back(frame);
    return true;
  };
  if (unread_.empty() && !is_linked()) throw std::runtime_error{last_break_};
  if (unread_.empty()) run({[](const wire::Greeting&) { return false; }, keep, on_interrupt});
  auto frame = std::move(unread_.front());
  unread_.pop_front();
  throw_if_refusal(frame);
  return frame;
}

void DaemonClient::run(const Handlers& handlers) {
  handlers_ = &handlers;
  unread_.clear();
  io_->restart();
  if (is_linked()) guarded([&] { return handlers.on_greeting(*greeting_); });
  if (std::holds_alternative<Unlinked>(state_)) open_route();
  if (handlers_ != nullptr) io_->run();
  if (failure_) std::rethrow_exception(std::exchange(failure_, {}));
}

void DaemonClient::end_run(const std::exception_ptr& failure) {
  if (std::exchange(handlers_, nullptr) == nullptr) return;
  failure_ = failure;
  io_->stop();
}

// What a handler throws is no fault of the link, and a new one would not help.
void DaemonClient::guarded(const std::function<bool()>& step) {
  try {
    if (handlers_ != nullptr && step()) end_run({});
  } catch (...) {
    end_run(std::current_exception());
  }
}

void DaemonClient::retry_for(std::chrono::milliseconds time) {
  retry_time_ = time;
  if (outage_.is_set() && outage_.time_left() > time) outage_.set(time, [this] { give_up(); });
}

void DaemonClient::set_link_timeout(std::chrono::milliseconds time) {
  link_timeout_ = time;
  if (link() != nullptr) link()->watch(time);
}

void DaemonClient::send(const wire::Frame& frame) {
  if (is_linked()) link()->send(frame);
}

void DaemonClient::open_route() {
  state_ = Connecting{};
  route_->open({[this](const Connection& connection) { on_connection(connection); },
                [this](const std::string& reason, bool lasting) { on_break(reason, lasting); }});
}

void DaemonClient::on_connection(const Connection& connection) {
  const auto link = std::make_shared<Link>(*io_, connection.channel, route_->name(), wire::max_payload_size);
  state_ = AwaitingGreeting{link};
  origin_ = route_->is_open_to_all() ? caller_origin(connection.address, connection.key_name) : "to " + route_->name();
  link->watch(link_timeout_);
  const auto take = [this](const wire::Frame& frame) {
    if (handlers_ == nullptr) return unread_.push_back(frame);
    guarded([&] { return on_frame(frame); });
  };
  link->start({take, {}, [this](const std::string& reason) { on_break(reason + route_->failure_detail(), false); }});
}

bool DaemonClient::on_frame(const wire::Frame& frame) {
  // Only a relay refuses before the greeting. It has waited for a device that may still return.
  if (const auto refusal = wire::decode<wire::Refusal>(frame); refusal && greeting_ && !is_linked()) {
    on_break(printable(refusal->text), false);
    return false;
  }
  throw_if_refusal(frame);
  return is_linked() ? handlers_->on_frame(frame) : on_greeting(frame);
}

bool DaemonClient::on_greeting(const wire::Frame& frame) {
  auto heard = wire::decode<wire::Greeting>(frame);
  if (!heard) throw std::runtime_error{route_->name() + " is not a sonded of this release; check the port"};
  // Boards with one image share a name, so only the boot ID tells them apart.
  if (greeting_ && route_->is_open_to_all() && heard->boot_id != greeting_->boot_id) {
    on_break(last_break_, false);
    return false;
  }
  greeting_ = std::move(heard);
  state_ = Linked{std::get<AwaitingGreeting>(state_).link};
  back_off_.reset();
  if (outage_.is_set()) notify("the link is back");
  outage_.cancel();
  return handlers_->on_greeting(*greeting_);
}

void DaemonClient::throw_if_refusal(const wire::Frame& frame) const {
  const auto refusal = wire::decode<wire::Refusal>(frame);
  if (refusal) throw Refused{"sonded at " + route_->name() + ": " + printable(refusal->text)};
}

void DaemonClient::on_break(const std::string& reason, bool lasting) {
  unlink();
  last_break_ = reason;
  if (lasting || !greeting_ || greeting_->keeps_ns == 0 || retry_time_.count() == 0) {
    return end_run(std::make_exception_ptr(std::runtime_error{reason}));
  }
  if (!outage_.is_set()) {
    notify("warning: " + reason + "; trying again for " + time_text(retry_time_));
    outage_.set(retry_time_, [this] { give_up(); });
  }
  // Waiting for a call costs the device nothing, and a pause could miss one.
  if (route_->is_open_to_all()) return open_route();
  state_.emplace<BackingOff>(BackingOff{Alarm{*io_}}).next_attempt.set(back_off_.next(), [this] { open_route(); });
}

void DaemonClient::give_up() {
  end_run(std::make_exception_ptr(std::runtime_error{"the link did not come back: " + last_break_}));
}

void DaemonClient::on_interrupt(bool insists) {
  guarded([&] {
    if (insists || !greeting_ || !handlers_->on_interrupt) throw Interrupted{};
    handlers_->on_interrupt();
    return false;
  });
}

Link* DaemonClient::link() const {
  if (const auto* linked = std::get_if<Linked>(&state_)) return linked->link.get();
  const auto* awaiting = std::get_if<AwaitingGreeting>(&state_);
  return awaiting != nullptr ? awaiting->link.get() : nullptr;
}

void DaemonClient::unlink() {
  if (link() != nullptr) link()->close();
  state_.emplace<Unlinked>();
}

void DaemonClient::notify(const std::string& text) const {
  if (handlers_ != nullptr && handlers_->on_notice) handlers_->on_notice(text);
}

}  // namespace sonde
