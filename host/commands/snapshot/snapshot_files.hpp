#pragma once

#include "host/remote/client.hpp"
#include "host/remote/fetch.hpp"

namespace sonde {

// Brings the files that were sampled in snapshots. It throws only if they were asked for. Keeps the reference.
class SnapshotFiles {
 public:
  // Before any request, so that --fetch cannot fail when it has cost the device a snapshot.
  SnapshotFiles(DaemonClient& client, FetchChoice choice);

  bool are_wanted() const { return is_on_; }
  // From the snapshot's copy on the host. False if the link or the cache kept away files that another try may bring.
  bool fetch(const wire::SnapshotId& id, const std::string& path);
  bool fetch(const wire::SnapshotId& id, Bytes copy);
  // The link is in no state for another request.
  bool has_failed() const { return has_failed_; }
  void print_summary() const;
  // Throws if files were asked for and the cache did not take them.
  void check_stored() const;

 private:
  bool fetch_listed(const wire::SnapshotId& id, const std::function<std::vector<SampledFile>()>& list);

  DaemonClient& client_;
  FetchChoice choice_;
  bool is_on_;
  bool has_failed_ = false;
  FetchOutcome outcome_;
};

}  // namespace sonde
