#include "host/remote/remote_recording.hpp"

#include <asio/io_context.hpp>
#include <asio/post.hpp>

#include "common/base/error.hpp"
#include "common/base/ids.hpp"
#include "common/wire/archive.hpp"

namespace sonde {
namespace {

// Whoever has asked for the end is waiting for it.
constexpr std::chrono::milliseconds retry_when_stopping = std::chrono::seconds{10};
constexpr std::chrono::seconds release_deadline{5};

std::string how_it_was_lost(const wire::RecordingWriter& writer, const std::string& run_id, const wire::Greeting& now) {
  if (writer.description() && writer.description()->boot_id != now.boot_id) return "the device has rebooted";
  if (!run_id.empty() && run_id != now.run_id) return "sonded was restarted";
  return "the device no longer holds this recording";
}

}  // namespace

RemoteRecording::RemoteRecording(const Target& target, Timeouts timeouts, Warn notify)
    : timeouts_{timeouts}, notify_{std::move(notify)}, client_{target}, pool_{client_.io(), 1} {
  client_.retry_for(timeouts.retry);
}

std::optional<std::string> RemoteRecording::receive(wire::RecordingWriter& writer, RequestTemplate what,
                                                    const std::function<void(const wire::Frame&, ByteView)>& on_frame) {
  const Receiver::Handlers links{[this](const wire::Frame& frame) { client_.send(frame); }, notify_,
                                 [this](const std::exception_ptr& failure) { client_.end_run(failure); }};
  const auto receiver = std::make_shared<Receiver>(client_.io(), pool_, writer, std::move(what), new_uuid(), links);
  receiver_ = receiver;
  position_ = {receiver->id(), writer.sequence()};
  if (writer.end()) return std::nullopt;
  if (stop_wanted_) receiver->stop();

  std::string run_id;
  std::optional<std::string> loss;
  DaemonClient::Handlers handlers;
  handlers.on_greeting = [&](const wire::Greeting& greeting) {
    if (!receiver->greet(greeting, client_.origin())) loss = how_it_was_lost(writer, run_id, greeting);
    run_id = greeting.run_id;
    return loss.has_value();
  };
  handlers.on_frame = [&](const wire::Frame& frame) {
    if (const auto written = receiver->take(frame); !written.empty()) on_frame(frame, written);
    position_.sequence = writer.sequence();
    // Before the start, a slow device is deaf for as long as it takes to enable thousands of events.
    if (writer.started() && timeouts_.retry.count() != 0 && can_be_resumed())
      client_.set_link_timeout(timeouts_.link_timeout);
    return writer.end().has_value();
  };
  handlers.on_interrupt = [this] {
    notify_("stopping, and fetching the rest; Ctrl-C again gives that up");
    stop();
  };
  handlers.on_notice = notify_;
  client_.run(handlers);
  return loss;
}

void RemoteRecording::fetch(FileFetch& files, FetchChoice choice, const std::function<void()>& on_progress) {
  if (files.ended()) return;
  if (choice != FetchChoice::asked) client_.retry_for(std::min(timeouts_.retry, retry_when_stopping));
  bool resume = !client_.is_linked();
  DaemonClient::Handlers handlers;
  handlers.on_greeting = [&](const wire::Greeting& greeting) {
    if (std::exchange(resume, true)) {
      if (!greeting.holds(position_.recording_id))
        throw SetupError{"the device no longer holds the files", "use --sysroot"};
      client_.send(wire::encode(position_));
    }
    client_.send(wire::encode(files.request()));
    return false;
  };
  handlers.on_frame = [&](const wire::Frame& frame) {
    if (const auto piece = wire::decode<wire::FilePiece>(frame)) files.take(*piece);
    on_progress();
    return files.ended();
  };
  handlers.on_notice = notify_;
  client_.run(handlers);
}

void RemoteRecording::release() {
  Alarm deadline{client_.io()};
  deadline.set(release_deadline, [this] { client_.end_run({}); });
  DaemonClient::Handlers handlers;
  handlers.on_greeting = [this](const wire::Greeting&) {
    client_.send(wire::encode(wire::Release{position_.recording_id}));
    return false;
  };
  handlers.on_frame = [](const wire::Frame& frame) { return frame.type == wire::FrameType::release; };
  try {
    client_.run(handlers);
  } catch (const std::exception&) {
    // The device frees itself in time.
  }
}

void RemoteRecording::request_stop() {
  asio::post(client_.io(), [this] { stop(); });
}

void RemoteRecording::stop() {
  stop_wanted_ = true;
  client_.retry_for(std::min(timeouts_.retry, retry_when_stopping));
  if (const auto receiver = receiver_.lock()) receiver->stop();
}

bool RemoteRecording::can_be_resumed() const { return client_.greeting() && client_.greeting()->keeps_ns != 0; }

}  // namespace sonde
