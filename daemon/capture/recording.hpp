#pragma once

#include "daemon/capture/feed.hpp"
#include "daemon/capture/spool.hpp"
#include "daemon/capture/workload.hpp"

namespace sonde {

// A capture whose blocks all go to one file, over a link or on the device: from the request to the End frame.
class Recording final : public Feed {
 public:
  // Throws as a Capture does. A `workload`, if any, is let go when the recording starts, and stops it when it exits.
  Recording(CaptureEnvironment& environment, wire::Request request, const FreeMemory& free, Handlers handlers,
            Workload* workload = nullptr);

  Frames take_frames() override;
  void stop(const std::string& reason) override;
  void offer_way(bool offers) override { capture_->offer_way(offers); }
  bool ended() const override { return phase_ == Phase::ended; }
  std::optional<KeptFiles> take_files() override { return capture_->take_files(); }
  std::size_t window() const override { return capture_->allotment().window; }

  // Keeps something alive for as long as the recording.
  void hold(std::shared_ptr<void> held) { held_ = std::move(held); }

 private:
  enum class Phase : std::uint8_t { describing, streaming, ended };

  void notify(const std::string& text);
  void describe();
  Job switch_on();
  bool put_metadata();
  void on_turn();
  void give_way();
  void put_spooled();
  void close_at_size_limit();

  Handlers handlers_;
  Workload* workload_;
  Phase phase_ = Phase::describing;
  bool is_on_ = false;
  std::optional<std::uint64_t> start_by_ns_;  // It moves on by the time that the metadata takes to read.
  std::string end_reason_;                    // Empty until it is stopped.
  std::uint64_t next_scan_ns_ = 0;
  std::shared_ptr<void> held_;
  std::shared_ptr<void> exit_watch_;
  std::deque<Job> first_notices_;  // Until there is a sequencer.
  Spool spool_;
  std::optional<Capture> capture_;
  std::optional<Sequencer> sequencer_;
};

}  // namespace sonde
