#pragma once

#include "daemon/capture/errand.hpp"
#include "daemon/flight/store.hpp"

namespace sonde {

// What a host may ask of the flight recorder.
class SnapshotDesk {
 public:
  // Told the one snapshot once it is safe, or else why there is none.
  using Waiter = std::function<void(const wire::SnapshotList& taken, const std::string& failure)>;

  virtual const SnapshotStore& store() const = 0;
  // What is amiss, for a host that lists the snapshots.
  virtual std::vector<std::string> notices() const = 0;
  // Throws if none can be taken now. The snapshot is finished even if the waiter goes.
  virtual void take_for(std::weak_ptr<Waiter> waiter) = 0;

 protected:
  ~SnapshotDesk() = default;
};

// Nothing unless `question` asks to take or to list snapshots. The host may then read and remove them, one at a time.
std::unique_ptr<Errand> snapshot_errand(SnapshotDesk& desk, const wire::Frame& question, Link& link);

}  // namespace sonde
