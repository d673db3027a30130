#include "host/commands/removal_on_signal.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <utility>

namespace sonde {
namespace {

std::atomic<const char*> path_to_remove{nullptr};

void remove_and_end(int number) {
  if (const char* path = path_to_remove.load()) ::unlink(path);
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace

RemovalOnSignal::RemovalOnSignal(std::string path) : path_{std::move(path)} {
  path_to_remove = path_.c_str();
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before {};
    // One that is ignored, as under nohup, stays so.
    if (::sigaction(number, nullptr, &before) == 0 && before.sa_handler == SIG_DFL) std::signal(number, remove_and_end);
  }
}

RemovalOnSignal::~RemovalOnSignal() { path_to_remove = nullptr; }

}  // namespace sonde
