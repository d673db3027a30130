#include "common/link/alarm.hpp"

#include <utility>

#include <asio/basic_waitable_timer.hpp>
#include <asio/io_context.hpp>

namespace sonde {

struct Alarm::State {
  explicit State(asio::io_context& io) : timer{io} {}
  asio::basic_waitable_timer<Clock> timer;
  std::function<void()> action;
  unsigned setting = 0;
};

Alarm::Alarm(asio::io_context& io) : state_{std::make_shared<State>(io)} {}

void Alarm::set(std::chrono::milliseconds time, std::function<void()> action) {
  state_->action = std::move(action);
  state_->timer.expires_after(time);
  state_->timer.async_wait([weak = std::weak_ptr{state_}, setting = ++state_->setting](const std::error_code&) {
    const auto state = weak.lock();
    if (state && state->setting == setting) std::exchange(state->action, {})();
  });
}

void Alarm::cancel() {
  ++state_->setting;
  state_->action = {};
  state_->timer.cancel();
}

bool Alarm::is_set() const { return static_cast<bool>(state_->action); }

std::chrono::milliseconds Alarm::time_left() const {
  return std::chrono::ceil<std::chrono::milliseconds>(state_->timer.expiry() - Clock::now());
}

}  // namespace sonde
