#pragma once

#include "daemon/flight/ring.hpp"
#include "daemon/flight/settings.hpp"
#include "daemon/flight/triggers.hpp"

namespace sonde {

// A capture whose blocks go to a ring, with a scan for each of the ring's checkpoints, until it is destroyed.
class FlightCapture {
 public:
  // `on_turn` is as for a capture. Throws if it cannot record.
  FlightCapture(CaptureEnvironment& environment, const FlightSettings& settings, const FreeMemory& free,
                TriggerHandlers handlers, std::function<void()> on_turn);

  // In each turn. Throws if the capture has broken down. The ring can still be read.
  void advance();
  // When events and sampling went on. Nothing during the first scan.
  std::optional<std::uint64_t> started_ns() const { return started_ns_; }

  // What a snapshot is made of.
  Ring& ring() { return ring_; }
  Capture& capture() { return capture_; }
  const std::vector<std::string>& notices() const { return notices_; }

 private:
  void notify(const std::string& text);
  void scan_some();

  std::vector<std::string> notices_;
  Ring ring_;
  Capture capture_;
  Job scan_;
  std::uint64_t next_scan_ns_ = 0;
  std::optional<std::uint64_t> started_ns_;
};

}  // namespace sonde
