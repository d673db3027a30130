#pragma once

#include "daemon/capture/block_packer.hpp"
#include "daemon/capture/metadata.hpp"
#include "daemon/flight/ring.hpp"
#include "daemon/flight/settings.hpp"
#include "daemon/flight/triggers.hpp"

namespace sonde {

// Records the device into a ring, until it is destroyed. Its owner calls work() when woken.
class RingRecorder {
 public:
  // `wake` may be called from any thread; the handlers are called from work(). Throws if it cannot record.
  RingRecorder(const FlightSettings& settings, std::function<void()> wake, Triggers::Handlers handlers);

  // Throws if the recording has broken down. The ring can still be read.
  void work();
  // When to call it again even without a wake-up.
  std::optional<std::chrono::milliseconds> work_in() { return instruments_.drain().tend_in(); }
  // When events and sampling went on. Nothing while /proc is first read.
  std::optional<std::uint64_t> started_ns() const { return started_ns_; }

  // What a snapshot is made of.
  Ring& ring() { return ring_; }
  wire::Compressor& compressor() { return compressor_; }
  const Instruments& instruments() const { return instruments_; }
  const std::vector<wire::Image>& images() const { return images_; }
  const std::vector<std::string>& notices() const { return notices_; }
  ModuleWatch& modules() { return modules_; }

 private:
  void notify(const std::string& text);
  void accept(Drained item);
  void add_block(const RawBlock& raw);
  void scan_some();

  const std::function<void()> wake_;
  std::vector<std::string> notices_;
  wire::Compressor compressor_;
  BuildIds build_ids_;
  Instruments instruments_;
  ModuleWatch modules_;  // Before the triggers, which pass over what its thread does.
  Triggers triggers_;
  BlockPacker packer_;
  Ring ring_;

  Job scan_;
  std::uint64_t next_scan_ns_ = 0;
  std::optional<std::uint64_t> started_ns_;
  std::vector<wire::Image> images_;
  std::uint64_t modules_kept_ns_;  // For how long a module is remembered after it has gone.
};

}  // namespace sonde
