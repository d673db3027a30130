#pragma once

#include "host/remote/client.hpp"
#include "host/remote/fetch.hpp"
#include "host/remote/receiver.hpp"

namespace sonde {

// The steps of recording one device. Each goes on across broken links, and throws as a Conversation does.
class Capture {
 public:
  struct Patience {
    std::chrono::milliseconds retry = std::chrono::minutes{10};
    std::chrono::milliseconds link_timeout = Link::default_timeout;
  };
  using Notify = std::function<void(const std::string&)>;

  Capture(const Target& target, Patience patience, Notify notify);

  // Fills the file up to the End. If the device loses the recording before that, returns how.
  std::optional<std::string> receive(wire::RecordingWriter& writer, Order order,
                                     const std::function<void(const wire::Frame&, ByteView written)>& on_frame);
  void fetch(FileFetch& files, const std::function<void()>& on_progress);
  // Frees the device, if it can be told within a few seconds. Never throws.
  void release();

  // Asks the device to stop and send the rest. Any thread may call it.
  void request_stop();
  bool was_told_to_stop() const { return stopping_; }
  // The device said that it would wait for us.
  bool can_be_resumed() const;
  bool is_linked() const { return conversation_.is_linked(); }

 private:
  void stop();

  Patience patience_;
  Notify notify_;
  Conversation conversation_;
  DiskThreads pool_;
  std::weak_ptr<Intake> intake_;  // During receive().
  std::string id_;
  std::uint64_t last_sequence_ = 0;
  bool stopping_ = false;
};

}  // namespace sonde
