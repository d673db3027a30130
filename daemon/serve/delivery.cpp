#include "daemon/serve/delivery.hpp"

#include "daemon/serve/request_handler.hpp"

namespace sonde {

Delivery::Delivery(const wire::Request& request, const Backend& backend, std::unique_ptr<Feed> feed,
                   std::chrono::milliseconds link_timeout)
    : id_{request.recording_id},
      backend_{backend},
      round_trip_room_{wire::RoundTrip::room_within(request.max_size)},
      feed_{std::move(feed)},
      window_{feed_->window()},
      link_timeout_{link_timeout} {}

void Delivery::attach(Link& link, std::uint64_t sequence) {
  outbox_.rewind(sequence);
  if (files_) files_->begin({});
  time_answer_.reset();
  link_ = &link;
  watch_link();
}

// Before it fetches, the host reads its recording to learn which files it needs.
void Delivery::watch_link() {
  constexpr std::chrono::milliseconds reading_time = std::chrono::minutes{10};
  if (link_ != nullptr) link_->watch(files_ ? std::max(link_timeout_, reading_time) : link_timeout_);
}

void Delivery::take(const wire::Frame& frame) {
  using wire::FrameType;
  if (frame.type == FrameType::ask_time)
    time_answer_ = {host_message<wire::AskTime>(frame).number, backend_.time_ns(), 0, round_trip_room_};
  if (frame.type == FrameType::stop) stop("the host stopped it");
  if (frame.type == FrameType::acknowledgement)
    outbox_.acknowledge(host_message<wire::Acknowledgement>(frame).sequence);
  if (frame.type != FrameType::fetch) return;
  if (!files_) throw SetupError{"this recording has no files to give", "record with --fetch, and wait for its end"};
  files_->begin(host_message<wire::Fetch>(frame));
}

void Delivery::stop(const std::string& reason) {
  if (feed_) feed_->stop(reason);
}

bool Delivery::answer_time() {
  if (!time_answer_ || link_ == nullptr || !link_->idle()) return false;
  time_answer_->answered_ns = backend_.time_ns();
  link_->send(wire::encode(*time_answer_));
  time_answer_.reset();
  return true;
}

bool Delivery::pump() {
  if (answer_time()) return true;  // It leaves before the frames, whose time would count as the link's.
  if (link_ == nullptr) return fill_outbox();
  if (!link_->idle()) return false;
  // What the link cannot take yet stays with the feed, which knows what to shed first.
  if (outbox_.all_sent()) fill_outbox();
  constexpr std::size_t turn_size = 64 * 1024;
  for (std::size_t size = 0; size < turn_size && !outbox_.all_sent();) {
    const wire::Frame& frame = *outbox_.take_unsent();
    link_->send(frame);
    size += frame.wire_size();
  }
  if (const auto piece = files_ && link_->idle() ? files_->next_frame() : std::nullopt) link_->send(*piece);
  return false;
}

bool Delivery::fill_outbox() {
  if (!feed_ || outbox_.size() >= window_) return false;
  auto frames = feed_->take_frames();
  for (auto& frame : frames) {
    if (frame.type == wire::FrameType::started) start_sequence_ = frame.sequence;
    outbox_.add(std::move(frame));
  }
  if (feed_->ended()) {
    if (auto files = feed_->take_files()) files_.emplace(std::move(*files));
    feed_.reset();
    watch_link();
  }
  return !frames.empty();
}

}  // namespace sonde
