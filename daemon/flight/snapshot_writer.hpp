#pragma once

#include "daemon/flight/ring_recorder.hpp"
#include "daemon/flight/store.hpp"

namespace sonde {

// Writes one snapshot, a piece at a time. It starts at once and then follows the ring, so the time after the cause
// needs no memory of its own.
class SnapshotWriter {
 public:
  enum class Progress : std::uint8_t { busy, waiting, written };

  // `summary` comes with its cause and skipped_before. Throws, as step() does, if the disk fails.
  SnapshotWriter(RingRecorder& recorder, const SnapshotStore& store, const FlightSettings& settings,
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
  Job symbols_job(std::uint64_t time_ns);
  void run_next_job();
  void put_module_changes();
  void fix_start();
  Progress copy_from_ring();
  void finish();
  void put(wire::Frame frame);
  void put_summary();
  void notify(const std::string& text);

  RingRecorder& recorder_;
  Ring& ring_;
  const FlightSettings& settings_;
  wire::Description description_;
  Draft draft_;
  wire::Snapshot summary_;
  std::deque<Job> jobs_;
  std::vector<std::string> notices_;
  std::string cut_reason_;
  std::uint64_t sequence_ = 0;
  std::size_t images_written_ = 0;
  std::vector<wire::Mapping> standing_modules_;  // Those whose symbols are read with the kernel's.
  ModuleWatch::Number next_module_change_ = 0;
  std::uint64_t watermark_ns_ = 0;
  wire::Totals totals_;
  bool written_ = false;
};

}  // namespace sonde
