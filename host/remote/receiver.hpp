#pragma once

#include <variant>

#include "common/link/alarm.hpp"
#include "common/wire/recording_writer.hpp"
#include "host/remote/boot_cache.hpp"
#include "host/remote/clock_probe.hpp"
#include "host/remote/request.hpp"

namespace asio {
class thread_pool;
}

namespace sonde {

// Threads that wait for the disk, so that the event loop need not.
class DiskThreads {
 public:
  DiskThreads(asio::io_context& io, std::size_t threads);
  ~DiskThreads();

  // `done` is called from the event loop, with what the task threw or else nothing.
  void run(std::function<void()> task, std::function<void(const std::exception_ptr&)> done);

 private:
  asio::io_context& io_;
  std::unique_ptr<asio::thread_pool> threads_;
};

// A writer that goes on after the last sound frame of the recording that was begun for `path`: in that file, or in a
// newer part file beside it. It changes nothing yet. Throws if the file is something else.
std::unique_ptr<wire::RecordingWriter> reopen_recording(const std::string& path,
                                                        const std::function<void(std::uint64_t bytes)>& on_progress);

// Takes one recording into its file, over as many links as that needs: each frame once, and acknowledged only when it
// is on the disk.
class Receiver {
 public:
  struct Handlers {
    std::function<void(const wire::Frame&)> send;  // Over the present link, if there is one.
    Warn warn;
    std::function<void(const std::exception_ptr&)> on_disk_failure;
  };

  // A writer that has a description goes on with that recording. Else `what` starts one under the ID `id`.
  Receiver(asio::io_context& io, DiskThreads& pool, wire::RecordingWriter& writer, RequestTemplate what,
           const std::string& id, Handlers handlers);

  // Starts or resumes the recording on a new link. False if the device no longer holds it. `origin` is as for a
  // BootCache.
  [[nodiscard]] bool greet(const wire::Greeting& greeting, const std::string& origin);
  // Returns the bytes that it wrote, which last until the next call: none if the frame is not the recording's next.
  // This and greet() throw if the device lacks what the user asked for.
  ByteView take(const wire::Frame& frame);
  // Asks the device for the End, now or on the next link.
  void stop();

  const std::string& id() const { return what_.request.recording_id; }

 private:
  struct AwaitingLink {};
  struct AwaitingPmus {
    wire::Greeting greeting;
  };
  struct Receiving {};

  void request(const wire::Greeting& greeting, const wire::Pmus& pmus);
  void start_receiving();
  std::optional<wire::Frame> unwrap(const wire::Frame& frame);
  void plan_sync();
  void sync();

  DiskThreads& pool_;
  wire::RecordingWriter& writer_;
  RequestTemplate what_;
  Handlers handlers_;
  std::variant<AwaitingLink, AwaitingPmus, Receiving> state_;
  bool stop_wanted_ = false;        // It outlasts links.
  std::optional<BootCache> cache_;  // From the first greeting on.
  bool lacks_a_part_ = false;
  ClockProbe clock_{writer_, handlers_.send};
  Alarm sync_due_;
  std::uint64_t safe_sequence_ = 0;
  std::size_t unsynced_bytes_ = 0;
  std::shared_ptr<bool> syncing_ = std::make_shared<bool>(false);  // Also tells a late task that we are gone.
};

}  // namespace sonde
