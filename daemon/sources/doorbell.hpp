#pragma once

#include <sys/eventfd.h>

#include <cerrno>

#include "common/base/error.hpp"
#include "common/base/file.hpp"

namespace sonde {

// Wakes a thread that polls its descriptor. It stays readable until it is answered.
class Doorbell {
 public:
  Doorbell() : file_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)} {
    if (!file_) throw system_failure("create an eventfd", errno);
  }

  int descriptor() const { return file_.descriptor(); }
  void ring() const { ::eventfd_write(file_.descriptor(), 1); }
  void answer() const {
    eventfd_t rings = 0;
    ::eventfd_read(file_.descriptor(), &rings);
  }

 private:
  File file_;
};

}  // namespace sonde
