#pragma once

#include "daemon/capture/block_packer.hpp"
#include "daemon/capture/feed.hpp"
#include "daemon/capture/instruments.hpp"
#include "daemon/capture/metadata.hpp"
#include "daemon/capture/spool.hpp"

namespace sonde {

// One recording of this device, from the request to the End frame.
class Recorder final : public Feed {
 public:
  // `wake` may be called from any thread. Throws if the request cannot be met.
  Recorder(const wire::Request& request, std::uint64_t memory, const FreeMemory& free, std::function<void()> wake);

  void work() override;
  std::optional<std::chrono::milliseconds> work_in() override;
  std::vector<wire::Frame> take_frames() override;
  void stop(const std::string& reason) override;
  bool ended() const override { return ended_; }
  std::optional<KeptFiles> take_files() override { return std::move(build_ids_.files); }
  std::size_t window() const override { return window_; }

  void notify(const std::string& text);

 private:
  void switch_on();
  void accept(Drained item);
  void give_way();
  void send_images();
  void send_module_changes();
  void run_next_job(std::vector<wire::Frame>& out);
  void take_spooled(std::vector<wire::Frame>& out);
  bool admit(const wire::Frame& frame);
  void take_end(std::vector<wire::Frame>& out);

  const std::function<void()> wake_;
  wire::Compressor compressor_;
  BuildIds build_ids_;
  std::optional<ModuleWatch> modules_;  // From when the events are on.
  std::deque<Job> jobs_;                // These go before the spool, since blocks cannot be read without them.
  std::unique_ptr<Instruments> instruments_;
  BlockPacker packer_;
  std::size_t window_;
  Spool spool_;

  std::uint64_t room_;  // Bytes that --max-size leaves, once the closing frames are set aside.
  bool full_ = false;
  bool on_ = false;
  bool described_ = false;  // The jobs that open the recording are done.
  std::uint64_t next_rescan_ns_ = 0;
  std::uint64_t sequence_ = 0;
  wire::End end_;
  bool ended_ = false;
};

}  // namespace sonde
