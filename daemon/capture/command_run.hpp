#pragma once

#include <functional>
#include <memory>

#include "common/wire/control.hpp"
#include "daemon/capture/errand.hpp"
#include "daemon/capture/feed.hpp"
#include "daemon/capture/held_command.hpp"

namespace asio {
class io_context;
}

namespace sonde {

// A program that is recorded, or counted, from its exec to its exit.
class CommandRun {
 public:
  CommandRun(asio::io_context& io, HeldCommand& command, bool whole_device)
      : io_{io}, command_{command}, whole_device_{whole_device} {}

  // A Recorder that lets the program go as it starts, and stops when that has ended. Only once.
  std::unique_ptr<Feed> record(wire::Request request, std::uint64_t memory, std::function<void()> wake);
  // Likewise.
  std::unique_ptr<Errand> count(wire::CountRequest request, Link& link);

 private:
  asio::io_context& io_;
  HeldCommand& command_;
  bool whole_device_;
};

}  // namespace sonde
