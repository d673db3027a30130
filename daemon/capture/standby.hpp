#pragma once

#include <memory>

#include "common/link/link.hpp"
#include "daemon/capture/errand.hpp"

namespace sonde {

// What the device does while no host records it.
class Standby {
 public:
  virtual ~Standby() = default;

  // Gives up tracing and its memory, for a host's recording. Throws SetupError if that must wait.
  virtual void pause() = 0;
  // The host's recording is over. Never throws.
  virtual void go_on() = 0;
  // Nothing if `question`, a client's first frame, is not for it.
  virtual std::unique_ptr<Errand> answer(const wire::Frame& question, Link& link) = 0;
  // The daemon will exit: finishes what is worth finishing, then calls `done` from the event loop.
  virtual void shut_down(std::function<void()> done) = 0;
};

}  // namespace sonde
