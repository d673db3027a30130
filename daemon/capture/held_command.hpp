#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "common/base/file.hpp"

namespace sonde {

// A child process that waits just before its exec, so that a recording can be aimed at it from its first instruction.
// Make it before any thread, and before anything that it should not inherit.
class HeldCommand {
 public:
  // With `keep_stdout_clean`, its standard output goes to standard error.
  HeldCommand(std::vector<std::string> arguments, bool keep_stdout_clean);
  HeldCommand(const HeldCommand&) = delete;
  HeldCommand& operator=(const HeldCommand&) = delete;
  // A command that still runs is sent SIGTERM.
  ~HeldCommand();

  pid_t pid() const { return pid_; }
  // Throws if the program cannot be run.
  void release();
  // How it ended, once it has.
  std::optional<std::string> outcome();

 private:
  std::vector<std::string> arguments_;
  File gate_;
  pid_t pid_ = 0;
};

}  // namespace sonde
