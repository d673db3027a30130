#pragma once

#include <memory>

#include "common/link/link.hpp"

namespace sonde {

// One client's question, and what follows from it. It is destroyed when the client leaves, and before its link.
// What a call throws goes to the client as a Refusal, and ends the errand.
class Errand {
 public:
  virtual ~Errand() = default;
  virtual void on_frame(const wire::Frame& frame) = 0;
  // The link has sent all that it was given.
  virtual void on_idle() = 0;
  // The daemon will exit. Returns true if it has sent something that needs a moment to leave.
  virtual bool wind_up() { return false; }
};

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
