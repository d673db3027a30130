#pragma once

#include <functional>
#include <vector>

#include "common/wire/recording_writer.hpp"

namespace sonde {

// Measures a device's clock against this host's, one round trip at a time, and keeps the trips in the recording. It has
// no timer: its questions leave with frames that would wake the device anyway.
class ClockProbe {
 public:
  ClockProbe(wire::RecordingWriter& writer, std::function<void(const wire::Frame&)> send)
      : writer_{writer}, send_{std::move(send)} {}

  // Just after a link's Request or Resume.
  void begin();
  // Just after another frame was sent.
  void ask_if_due();
  // Just before a Stop, so that the recording's end is measured too.
  void ask_last();
  // Sees every frame from the device, before the writer does.
  void take(const wire::Frame& frame);

 private:
  void ask();
  void store();

  wire::RecordingWriter& writer_;
  std::function<void(const wire::Frame&)> send_;
  std::uint64_t number_ = 0;
  std::uint64_t asked_ns_ = 0;
  bool may_ask_ = false;  // The last question has its answer.
  int burst_left_ = 0;
  std::uint64_t room_ = UINT64_MAX;
  std::vector<wire::Frame> unstored_;  // Until the recording has started.
};

}  // namespace sonde
