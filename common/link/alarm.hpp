#pragma once

#include <chrono>
#include <functional>
#include <memory>

namespace asio {
class io_context;
}

namespace sonde {

// A timer whose action never runs once it is cancelled, set anew or destroyed. Asio's may, if it had just expired.
class Alarm {
 public:
  // The steady clock, which a test can put forward instead of waiting.
  struct Clock : std::chrono::steady_clock {
    static time_point now() { return steady_clock::now() + skipped; }
    static inline duration skipped{};
  };

  explicit Alarm(asio::io_context& io);

  void set(std::chrono::milliseconds time, std::function<void()> action);
  void cancel();
  bool is_set() const;
  std::chrono::milliseconds time_left() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace sonde
