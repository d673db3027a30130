#include "daemon/capture/recording.hpp"

#include "common/wire/archive.hpp"

namespace sonde {
namespace {

// Of compressed bytes, in one turn of the event loop. A write takes several turns, and must carry more than is packed
// in them, or a burst would pile up in the spool beside a link that could have taken it.
constexpr std::size_t packing_turn_size = 12 * 1024;
constexpr std::size_t taking_turn_size = 64 * 1024;
constexpr std::uint64_t scan_pause_ns = 2'000'000'000;
// Of waiting for a link to take the metadata. One that slow spreads the work thinly anyway.
constexpr std::uint64_t start_patience_ns = 3'000'000'000;

// Tracers and kprobes make code, which has symbols only once they are on.
bool samples_own_code(const wire::Request& request) {
  const bool samples = request.sample_hz != 0 || !request.counters.empty();
  return samples && (!request.tracer.empty() || !request.kprobes.empty());
}

}  // namespace

Recording::Recording(CaptureEnvironment& environment, wire::Request request, const FreeMemory& free, Handlers handlers,
                     Workload* workload)
    : handlers_{std::move(handlers)}, workload_{workload} {
  if (workload != nullptr) {
    workload->add_to(request.pids);
    exit_watch_ = workload->watch(environment.io, [this](const std::string& how) { stop(how); });
  }
  const Notify notifier = [this](const std::string& text) { notify(text); };
  capture_.emplace(environment, request, free,
                   Capture::Consumer{spool_, notifier, [this] { on_turn(); }, packing_turn_size});
  const auto& description = capture_->description();
  sequencer_.emplace(description, Metadata{description.time_ns, UINT64_MAX, capture_->file_room(), "the file",
                                           "--max-size", notifier, std::move(first_notices_)});
  // The scan comes before the events, so that no event or sample precedes the names and maps that it needs.
  auto& metadata = sequencer_->metadata();
  metadata.cache = {request, description.boot_id};
  metadata.jobs.push_back(capture_->scan());
  metadata.jobs.emplace_back([this, is_on_first = samples_own_code(request)](Frames&) {
    if (is_on_first) sequencer_->metadata().jobs.push_back(switch_on());
    describe();
    return false;
  });
}

void Recording::notify(const std::string& text) {
  (sequencer_ ? sequencer_->metadata().jobs : first_notices_).push_back(send_frame(wire::encode(wire::Notice{text})));
}

// Formats and symbols come first too, or their reading would be much of what is recorded.
void Recording::describe() {
  auto& metadata = sequencer_->metadata();
  capture_->add_metadata(metadata);
  if (!is_on_ && workload_ == nullptr) start_by_ns_ = capture_->now_ns() + start_patience_ns;
  metadata.jobs.emplace_back([this, &metadata](Frames&) {
    if (!is_on_) metadata.jobs.push_back(switch_on());
    return false;
  });
}

// Returns the job that tells of it.
Job Recording::switch_on() {
  is_on_ = true;
  start_by_ns_.reset();
  return [this, started = wire::Started{capture_->switch_on()}](Frames& out) {
    out.push_back(wire::encode(started));
    // Until the owner has this frame, a failure leaves no file behind.
    if (workload_ != nullptr && end_reason_.empty()) workload_->release();
    return false;
  };
}

bool Recording::put_metadata() {
  if (!start_by_ns_) return sequencer_->put_metadata();
  const auto before_ns = capture_->now_ns();
  const bool had_metadata = sequencer_->put_metadata();
  if (start_by_ns_) *start_by_ns_ += capture_->now_ns() - before_ns;
  return had_metadata;
}

void Recording::stop(const std::string& reason) {
  if (end_reason_.empty() && !std::holds_alternative<Capture::Ended>(capture_->state())) end_reason_ = reason;
  capture_->stop();
}

void Recording::on_turn() {
  const auto handlers = handlers_;  // They may destroy us.
  if (const auto* failed = std::get_if<Capture::Failed>(&capture_->state()))
    return handlers.on_failure(std::string{failed->reason});
  // Here, since a link that has stalled asks for no frames. The drain brings a turn with each round.
  try {
    if (start_by_ns_ && capture_->now_ns() > *start_by_ns_) sequencer_->metadata().jobs.push_front(switch_on());
  } catch (const std::exception& error) {
    return handlers.on_failure(error.what());
  }
  if (end_reason_.empty() && capture_->is_short_of_memory()) give_way();
  handlers.on_frames();
}

void Recording::give_way() {
  constexpr std::size_t backlog = 1 << 20;  // Less goes out in a moment, or is not worth its loss.
  notify(std::string{"warning: "} + short_of_memory);
  stop(short_of_memory);
  if (spool_.used() < backlog) return;
  spool_.close(LossCause::spool_full);
  return_free_memory();
}

Frames Recording::take_frames() {
  if (phase_ == Phase::ended) return {};
  const bool was_full = sequencer_->is_full();
  const bool had_metadata = put_metadata();
  if (had_metadata) {
    next_scan_ns_ = capture_->now_ns() + scan_pause_ns;
  } else {
    put_spooled();
  }
  const bool is_newly_full = sequencer_->is_full() && !was_full;
  if (is_newly_full) close_at_size_limit();
  // An owner that got nothing waits to be told.
  if (sequencer_->waiting_size() == 0 && (had_metadata || is_newly_full)) capture_->request_turn();
  return sequencer_->take();
}

void Recording::put_spooled() {
  if (std::exchange(phase_, Phase::streaming) == Phase::describing)
    return_free_memory();  // It took more than the events will.
  const auto* ended = std::get_if<Capture::Ended>(&capture_->state());
  if (ended != nullptr) {
    spool_.finish();
  } else if (capture_->now_ns() >= next_scan_ns_ && spool_.take_scan_request()) {
    sequencer_->metadata().jobs.push_back(capture_->scan());
    return capture_->request_turn();
  }
  for (; spool_.front() != nullptr; spool_.pop()) {
    if (sequencer_->waiting_size() >= taking_turn_size || !sequencer_->put(*spool_.front())) return;
  }
  if (ended == nullptr) return;
  sequencer_->put_end(ended->time_ns, end_reason_.empty() ? "the duration passed" : end_reason_);
  phase_ = Phase::ended;
}

void Recording::close_at_size_limit() {
  if (phase_ == Phase::describing)
    throw SetupError{"the description of the device alone exceeds --max-size", "raise it"};
  end_reason_ = "the file reached --max-size";
  capture_->stop();
  spool_.close(LossCause::size_limit);
}

}  // namespace sonde
