#pragma once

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

}  // namespace sonde
