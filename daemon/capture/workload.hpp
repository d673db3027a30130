#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/file.hpp"

namespace asio {
class io_context;
}

namespace sonde {

// A command that is recorded, or counted, from its exec to its exit. Its process waits just before the exec, so that a
// recording can be aimed at it. Make it before any thread, and before anything that it should not inherit.
class Workload {
 public:
  // With `keep_stdout_clean`, its standard output goes to standard error. With `whole_device`, it is not all that is
  // recorded.
  Workload(std::vector<std::string> arguments, bool keep_stdout_clean, bool whole_device);
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;
  // A command that still runs is sent SIGTERM.
  ~Workload();

  // To the processes that a request follows.
  void add_to(std::vector<std::int32_t>& pids) const;
  // Tells how the command ended, unless the result is destroyed first.
  std::shared_ptr<void> watch(asio::io_context& io, std::function<void(const std::string&)> on_exit);
  // Throws if the program cannot be run.
  void release();

 private:
  class ExitWatch;
  std::optional<std::string> outcome();

  std::vector<std::string> arguments_;
  bool whole_device_;
  File gate_;
  pid_t pid_ = 0;
};

}  // namespace sonde
