#pragma once

#include <functional>
#include <memory>

#include "common/link/alarm.hpp"

namespace sonde {

// Has the event loop call `turn`, which may destroy the pump. The requests before one call make one call. So work that
// asks for its own next turn takes one turn in each round of the loop, however many others ask, and cannot crowd out
// I/O.
class Pump {
 public:
  Pump(asio::io_context& io, std::function<void()> turn);

  // From any thread.
  void request();
  // Unless such a request is pending already.
  void request_in(std::chrono::milliseconds time);

 private:
  struct State;
  std::shared_ptr<State> state_;
  Alarm alarm_;
};

}  // namespace sonde
