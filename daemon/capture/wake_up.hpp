#pragma once

#include <atomic>
#include <functional>

namespace asio {
class io_context;
}

namespace sonde {

// Has the event loop call `turn`. Any thread may ask, and the requests before one call make one call. So work that asks
// for its own next turn takes one turn in each round of the loop, however many others ask, and cannot crowd out I/O.
class WakeUp {
 public:
  WakeUp(asio::io_context& io, std::function<void()> turn) : io_{io}, turn_{std::move(turn)} {}

  void request();

 private:
  asio::io_context& io_;
  std::function<void()> turn_;
  std::atomic<bool> pending_ = false;
};

}  // namespace sonde
