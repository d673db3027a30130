#pragma once

#include "host/remote/client.hpp"
#include "host/remote/fetch.hpp"
#include "host/remote/receiver.hpp"

namespace sonde {

// The steps of recording one device. Each goes on across broken links, and throws as a DaemonClient does.
class RemoteRecording {
 public:
  struct Timeouts {
    std::chrono::milliseconds retry = std::chrono::minutes{10};
    std::chrono::milliseconds link_timeout = Link::default_timeout;
  };

  RemoteRecording(const Target& target, Timeouts timeouts, Warn notify);

  // Fills the file up to the End. If the device loses the recording before that, returns how.
  std::optional<std::string> receive(wire::RecordingWriter& writer, RequestTemplate what,
                                     const std::function<void(const wire::Frame&, ByteView written)>& on_frame);
  // By default it waits only briefly for a broken link.
  void fetch(FileFetch& files, FetchChoice choice, const std::function<void()>& on_progress);
  // Frees the device, if it can be told within a few seconds. Never throws.
  void release();

  // Asks the device to stop and send the rest. Any thread may call it.
  void request_stop();
  bool was_told_to_stop() const { return stop_wanted_; }
  // The device said that it would wait for us.
  bool can_be_resumed() const;
  bool is_linked() const { return client_.is_linked(); }

 private:
  void stop();

  Timeouts timeouts_;
  Warn notify_;
  DaemonClient client_;
  DiskThreads pool_;
  std::weak_ptr<Receiver> receiver_;  // During receive().
  wire::Resume position_;             // The recording, and how much of it the file has.
  bool stop_wanted_ = false;
};

}  // namespace sonde
