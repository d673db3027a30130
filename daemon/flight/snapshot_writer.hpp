#pragma once

#include "daemon/flight/flight_capture.hpp"
#include "daemon/flight/store.hpp"

namespace sonde {

// Writes one snapshot, a piece at a time. It starts at once and then follows the ring, so the time after the cause
// needs no memory of its own.
class SnapshotWriter {
 public:
  enum class Progress : std::uint8_t { busy, waiting, written };

  // `summary` comes with its cause and skipped_before. Throws, as step() does, if the disk fails.
  SnapshotWriter(FlightCapture& flight, const SnapshotStore& store, const FlightSettings& settings,
                 wire::Snapshot summary);
  SnapshotWriter(const SnapshotWriter&) = delete;
  SnapshotWriter& operator=(const SnapshotWriter&) = delete;
  ~SnapshotWriter() { ring_.close(); }

  // While `waiting`, the ring must grow first. Once `written`, the draft is ready to commit.
  Progress step();
  // Ends the window by this time. The snapshot gives the reason.
  void cut_short(std::uint64_t time_ns, const std::string& reason);
  // False if it is too late for this snapshot to tell of them.
  bool count_skipped(std::uint64_t triggers);

  Draft& draft() { return draft_; }
  const wire::Snapshot& summary() const { return summary_; }
  // What this snapshot lacks.
  const std::vector<std::string>& notices() const { return notices_; }

 private:
  enum class Phase : std::uint8_t { metadata, blocks, written };

  Progress put_some();
  void fix_start();
  void finish();
  void put_summary();
  void notify(const std::string& text);

  FlightCapture& flight_;
  Ring& ring_;
  const FlightSettings& settings_;
  wire::Description description_;
  Draft draft_;
  wire::Snapshot summary_;
  Sequencer sequencer_;
  Phase phase_ = Phase::metadata;
  std::vector<std::string> notices_;
  std::string cut_reason_;
  std::uint64_t watermark_ns_ = 0;
};

}  // namespace sonde
