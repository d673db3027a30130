#pragma once

#include <atomic>
#include <functional>

namespace sonde {

// Asks an owner for a turn of its event loop, from any thread. The requests before one turn make one call.
class WakeUp {
 public:
  explicit WakeUp(std::function<void()> wake) : wake_{std::move(wake)} {}

  void request() {
    if (!pending_.exchange(true)) wake_();
  }
  void begin_turn() { pending_ = false; }

 private:
  std::function<void()> wake_;
  std::atomic<bool> pending_ = false;
};

}  // namespace sonde
