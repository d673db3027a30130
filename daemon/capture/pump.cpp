#include "daemon/capture/pump.hpp"

#include <atomic>

#include <asio/io_context.hpp>
#include <asio/post.hpp>

namespace sonde {

struct Pump::State {
  State(asio::io_context& loop, std::function<void()> work) : io{loop}, turn{std::move(work)} {}
  asio::io_context& io;
  std::function<void()> turn;
  std::atomic<bool> pending = false;
};

Pump::Pump(asio::io_context& io, std::function<void()> turn)
    : state_{std::make_shared<State>(io, std::move(turn))}, alarm_{io} {}

void Pump::request() {
  if (state_->pending.exchange(true)) return;
  asio::post(state_->io, [weak = std::weak_ptr{state_}] {
    const auto state = weak.lock();
    if (!state) return;
    state->pending = false;
    state->turn();
  });
}

void Pump::request_in(std::chrono::milliseconds time) {
  if (!alarm_.is_set()) alarm_.set(time, [state = state_] { state->turn(); });
}

}  // namespace sonde
