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

Capture::Capture(const Target& target, Patience patience, Notify notify)
    : patience_{patience}, notify_{std::move(notify)}, conversation_{target}, pool_{conversation_.io(), 1} {
  conversation_.retry_for(patience.retry);
}

std::optional<std::string> Capture::receive(wire::RecordingWriter& writer, Order order,
                                            const std::function<void(const wire::Frame&, ByteView)>& on_frame) {
  order.request.recording_id = new_uuid();
  const Intake::Handlers links{[this](const wire::Frame& frame) { conversation_.send(frame); },
                               [this](const std::exception_ptr& failure) { conversation_.fail(failure); }};
  const auto intake = std::make_shared<Intake>(conversation_.io(), pool_, writer, std::move(order), links);
  intake_ = intake;
  id_ = intake->id();
  last_sequence_ = writer.sequence();
  if (writer.end()) return std::nullopt;
  if (stopping_) intake->stop();

  std::string run_id;
  std::optional<std::string> loss;
  Conversation::Handlers handlers;
  handlers.on_greeting = [&](const wire::Greeting& greeting) {
    if (!intake->greet(greeting)) loss = how_it_was_lost(writer, run_id, greeting);
    run_id = greeting.run_id;
    return loss.has_value();
  };
  handlers.on_frame = [&](const wire::Frame& frame) {
    if (const auto written = intake->take(frame); !written.empty()) on_frame(frame, written);
    last_sequence_ = writer.sequence();
    // Before the start, a slow device is deaf for as long as it takes to enable thousands of events.
    if (writer.started() && patience_.retry.count() != 0 && can_be_resumed())
      conversation_.set_link_timeout(patience_.link_timeout);
    return writer.end().has_value();
  };
  handlers.on_interrupt = [this] {
    notify_("stopping, and fetching the rest; Ctrl-C again gives that up");
    stop();
  };
  handlers.on_notice = notify_;
  conversation_.run(handlers);
  return loss;
}

void Capture::fetch(FileFetch& files, const std::function<void()>& on_progress) {
  if (files.ended()) return;
  bool resume = !conversation_.is_linked();
  Conversation::Handlers handlers;
  handlers.on_greeting = [&](const wire::Greeting& greeting) {
    if (std::exchange(resume, true)) {
      if (greeting.recording_id != id_) throw SetupError{"the device no longer holds the files", "use --sysroot"};
      conversation_.send(wire::encode(wire::Resume{id_, last_sequence_}));
    }
    conversation_.send(wire::encode(files.request()));
    return false;
  };
  handlers.on_frame = [&](const wire::Frame& frame) {
    if (const auto piece = wire::decode<wire::FilePiece>(frame)) files.take(*piece);
    on_progress();
    return files.ended();
  };
  handlers.on_notice = notify_;
  conversation_.run(handlers);
}

void Capture::release() {
  Alarm deadline{conversation_.io()};
  deadline.set(release_deadline, [this] { conversation_.fail({}); });
  Conversation::Handlers handlers;
  handlers.on_greeting = [this](const wire::Greeting&) {
    conversation_.send(wire::encode(wire::Release{id_}));
    return false;
  };
  handlers.on_frame = [](const wire::Frame& frame) { return frame.type == wire::FrameType::release; };
  try {
    conversation_.run(handlers);
  } catch (const std::exception&) {
    // The device frees itself in time.
  }
}

void Capture::request_stop() {
  asio::post(conversation_.io(), [this] { stop(); });
}

void Capture::stop() {
  stopping_ = true;
  conversation_.retry_for(std::min(patience_.retry, retry_when_stopping));
  if (const auto intake = intake_.lock()) intake->stop();
}

bool Capture::can_be_resumed() const { return conversation_.greeting() && conversation_.greeting()->keeps_ns != 0; }

}  // namespace sonde
