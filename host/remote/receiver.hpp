#pragma once

#include "common/link/alarm.hpp"
#include "common/wire/recording_writer.hpp"
#include "host/remote/clock_probe.hpp"
#include "host/remote/disk_threads.hpp"
#include "host/remote/order.hpp"

namespace sonde {

// Takes one recording into its file, over as many links as that needs: each frame once, and acknowledged only when it
// is on the disk.
class Intake {
 public:
  struct Handlers {
    std::function<void(const wire::Frame&)> send;  // Over the present link, if there is one.
    std::function<void(const std::exception_ptr&)> on_disk_failure;
  };

  // A writer that has a description goes on with that recording. Else `order`, whose request has an ID, starts one.
  Intake(asio::io_context& io, DiskThreads& pool, wire::RecordingWriter& writer, Order order, Handlers handlers);

  // Opens a new link's conversation. False if the device no longer holds the recording.
  [[nodiscard]] bool greet(const wire::Greeting& greeting);
  // Returns the bytes that it wrote, which last until the next call: none if the frame is not the recording's next.
  // Throws if the device lacks a counter.
  ByteView take(const wire::Frame& frame);
  // Asks the device for the End, now or on the next link.
  void stop();

  const std::string& id() const { return order_.request.recording_id; }

 private:
  void plan_sync();
  void sync();

  DiskThreads& pool_;
  wire::RecordingWriter& writer_;
  Order order_;
  Handlers handlers_;
  ClockProbe clock_{writer_, handlers_.send};
  Alarm sync_due_;
  std::uint64_t safe_sequence_ = 0;
  std::size_t unsynced_bytes_ = 0;
  std::shared_ptr<bool> syncing_ = std::make_shared<bool>(false);  // Also tells a late task that we are gone.
  bool awaits_pmus_ = false;
  bool stopping_ = false;
};

}  // namespace sonde
