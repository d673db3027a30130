#pragma once

#include "daemon/capture/capture.hpp"
#include "daemon/flight/settings.hpp"
#include "daemon/flight/store.hpp"

namespace sonde {

// What a host may ask of the flight recorder.
class SnapshotProvider {
 public:
  // Told the one snapshot once it is safe, or else why there is none.
  using Waiter = std::function<void(const wire::SnapshotList& taken, const std::string& failure)>;

  virtual const SnapshotStore& store() const = 0;
  // What is amiss, for a host that lists the snapshots.
  virtual std::vector<std::string> notices() const = 0;
  // Throws if none can be taken now. The snapshot is finished even if the waiter goes.
  virtual void take_for(std::weak_ptr<Waiter> waiter) = 0;

 protected:
  ~SnapshotProvider() = default;
};

// Records from when the event loop runs, beside any other capture, and takes a snapshot for a host, for SIGUSR1 and for
// the triggers. It must be destroyed after the loop has stopped running.
class FlightRecorder : public SnapshotProvider {
 public:
  static std::unique_ptr<FlightRecorder> make(CaptureEnvironment& environment, FlightSettings settings);
  virtual ~FlightRecorder() = default;

  virtual bool has_capture() const = 0;
  // For the next request, unless a snapshot is being taken.
  virtual void offer_way() = 0;
  // Then, if that has no room beside it: gives up its capture for as long as the result lives.
  virtual std::shared_ptr<void> pause() = 0;
  // The daemon will exit: finishes a snapshot in the making, then calls `done` from the event loop.
  virtual void shut_down(std::function<void()> done) = 0;
};

}  // namespace sonde
