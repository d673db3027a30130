#include "daemon/serve/session.hpp"

#include "common/options/values.hpp"

namespace sonde {
namespace {

// When the daemon exits, a host has this long for each acknowledgement, and the longer time for all of them.
constexpr std::chrono::seconds shutdown_patience{10};
constexpr std::chrono::seconds longest_shutdown{60};

}  // namespace

Session::Session(asio::io_context& io, Backend& backend, const wire::Request& request,
                 const std::function<bool()>& make_way, std::chrono::milliseconds link_timeout, Handlers handlers)
    : io_{io},
      backend_{backend},
      handlers_{std::move(handlers)},
      id_{request.recording_id},
      is_for_release_host_{!request.side_by_side},
      round_trip_room_{wire::RoundTrip::room_within(request.max_size)},
      link_timeout_{link_timeout},
      pump_{io, [this] { pump(); }},
      host_{HostAway{Alarm{io}}} {
  const auto on_failure = [this](const std::string& reason) { std::function{handlers_.on_failure}(*this, reason); };
  capture_ = Capturing{backend.record(request, {[this] { pump(); }, on_failure}, make_way)};
}

Link* Session::link() const {
  const auto* attached = std::get_if<Attached>(&host_);
  return attached != nullptr ? attached->link : nullptr;
}

FileSender* Session::files() {
  auto* ended = std::get_if<Ended>(&capture_);
  return ended != nullptr && ended->files ? &*ended->files : nullptr;
}

void Session::attach(Link& link, const std::string& address, std::uint64_t sequence) {
  outbox_.rewind(sequence);
  if (files() != nullptr) files()->begin({});
  host_ = Attached{&link};
  address_ = address;
  watch_link();
  pump_.request();
}

void Session::detach(std::chrono::milliseconds patience) {
  host_.emplace<HostAway>(HostAway{Alarm{io_}})
      .abandonment.set(patience, [this, patience, on_timeout = handlers_.on_timeout] {
        on_timeout(*this, "is abandoned: it did not return within " + time_text(patience));
      });
  pump_.request();
}

// Before it fetches, the host reads its recording to learn which files it needs.
void Session::watch_link() {
  constexpr std::chrono::milliseconds reading_time = std::chrono::minutes{10};
  if (is_attached()) link()->watch(files() != nullptr ? std::max(link_timeout_, reading_time) : link_timeout_);
}

void Session::take(const wire::Frame& frame) {
  if (frame.type == wire::FrameType::ask_time) {
    const auto number = host_message<wire::AskTime>(frame).number;
    std::get<Attached>(host_).time_answer = {number, backend_.time_ns(), 0, round_trip_room_};
  } else if (frame.type == wire::FrameType::stop) {
    stop("the host stopped it");
  } else if (frame.type == wire::FrameType::acknowledgement) {
    const auto before = acknowledged();
    outbox_.acknowledge(host_message<wire::Acknowledgement>(frame).sequence);
    if (exit_deadline_ && acknowledged() != before) extend_exit_deadline();
  } else if (frame.type == wire::FrameType::fetch) {
    if (files() == nullptr) {
      throw SetupError{"this recording has no files to give", "record without --no-fetch, and wait for its end"};
    }
    files()->begin(host_message<wire::Fetch>(frame));
  }
}

void Session::stop(const std::string& reason) {
  if (const auto* capturing = std::get_if<Capturing>(&capture_)) capturing->feed->stop(reason);
}

void Session::shut_down() {
  stop("sonded was told to exit");
  exit_deadline_ = {Alarm{io_}, Alarm::Clock::now() + longest_shutdown};
  extend_exit_deadline();
}

void Session::extend_exit_deadline() {
  if (Alarm::Clock::now() + shutdown_patience > exit_deadline_->last) return;
  exit_deadline_->next.set(
      shutdown_patience, [this, on_timeout = handlers_.on_timeout] { on_timeout(*this, "is cut: sonded must exit"); });
}

void Session::pump() {
  try {
    if (send_next()) pump_.request();
  } catch (const std::exception& error) {
    std::function{handlers_.on_failure}(*this, error.what());
  }
}

// Returns whether there is more to do without a wake-up.
bool Session::send_next() {
  auto* host = std::get_if<Attached>(&host_);
  if (host == nullptr) return fill_outbox();
  Link& link = *host->link;
  if (!link.idle()) return false;
  if (answer_time(*host)) return true;  // It leaves before the frames, whose time would count as the link's.
  // What the link cannot take yet stays with the feed, which knows what to shed first.
  if (outbox_.all_sent()) fill_outbox();
  constexpr std::size_t turn_size = 64 * 1024;
  for (std::size_t size = 0; size < turn_size && !outbox_.all_sent();) {
    const wire::Frame& frame = *outbox_.take_unsent();
    link.send(frame);
    size += frame.wire_size();
  }
  if (const auto piece = files() != nullptr && link.idle() ? files()->next_frame() : std::nullopt) link.send(*piece);
  return false;
}

bool Session::answer_time(Attached& host) {
  auto answer = std::exchange(host.time_answer, std::nullopt);
  if (!answer) return false;
  answer->answered_ns = backend_.time_ns();
  host.link->send(wire::encode(*answer));
  return true;
}

bool Session::fill_outbox() {
  if (!is_recording()) return false;
  Feed& feed = *std::get<Capturing>(capture_).feed;
  if (outbox_.size() >= feed.window()) return false;
  auto frames = feed.take_frames();
  for (auto& frame : frames) {
    if (frame.type == wire::FrameType::started) start_sequence_ = frame.sequence;
    outbox_.add(std::move(frame));
  }
  if (feed.ended()) {
    auto kept = feed.take_files();
    auto& ended = capture_.emplace<Ended>();
    if (kept) ended.files.emplace(std::move(*kept), "sonded did not see it mapped");
    watch_link();
  }
  return !frames.empty();
}

}  // namespace sonde
