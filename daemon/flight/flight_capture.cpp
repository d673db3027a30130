#include "daemon/flight/flight_capture.hpp"

#include <algorithm>

#include "daemon/flight/store.hpp"
#include "daemon/sources/log.hpp"

namespace sonde {
namespace {

constexpr std::uint64_t checkpoint_pause_ns = 2'000'000'000;
// A cause is learnt of a little after its time.
constexpr std::uint64_t cause_delay_ns = 1'000'000'000;
// From a cause until its snapshot has come to the last of its metadata, on a slow disk.
constexpr std::uint64_t snapshot_delay_ns = 60'000'000'000;
// No link waits for a turn, and a snapshot's symbols must not slow the packing.
constexpr std::size_t flight_turn_size = 256 * 1024;

}  // namespace

FlightCapture::FlightCapture(CaptureEnvironment& environment, const FlightSettings& settings, const FreeMemory& free,
                             TriggerHandlers handlers, std::function<void()> on_turn)
    : ring_{settings.before_ns + cause_delay_ns},
      capture_{environment,
               widened_for(settings.triggers, settings.request),
               free,
               {.queue = ring_,
                .notify = [this](const std::string& text) { notify(text); },
                .on_turn = std::move(on_turn),
                .turn_size = flight_turn_size,
                .history_ns = settings.before_ns + snapshot_delay_ns,
                .own_memory = Draft::piece_size,
                .own_source = trigger_source(settings.triggers, settings.request, std::move(handlers))}} {}

void FlightCapture::notify(const std::string& text) {
  if (std::ranges::find(notices_, text) != notices_.end()) return;
  log_line(text);
  notices_.push_back(text);
}

void FlightCapture::advance() {
  if (const auto* failed = std::get_if<Capture::Failed>(&capture_.state())) throw std::runtime_error{failed->reason};
  if (capture_.is_short_of_memory()) throw std::runtime_error{short_of_memory};
  if (!scan_ && ring_.wants_checkpoint() && capture_.now_ns() >= next_scan_ns_) {
    ring_.begin_checkpoint();
    scan_ = capture_.scan();
  }
  if (scan_) scan_some();
}

void FlightCapture::scan_some() {
  Frames parts;
  bool more = scan_(parts);
  for (auto& part : parts) {
    if (ring_.add_to_checkpoint(std::move(part))) continue;
    notify("the names and maps of the oldest processes are left out, for want of room; raise --memory");
    more = false;
  }
  if (more) return capture_.request_turn();
  scan_ = {};
  ring_.end_checkpoint(capture_.now_ns());
  next_scan_ns_ = capture_.now_ns() + checkpoint_pause_ns;
  if (!started_ns_) started_ns_ = capture_.switch_on();
}

}  // namespace sonde
