#include "daemon/flight/snapshot_writer.hpp"

#include <algorithm>

#include "common/base/ids.hpp"
#include "common/base/text.hpp"
#include "common/wire/archive.hpp"

namespace sonde {
namespace {

constexpr std::uint64_t closing_room = 4096;

// The device may have learnt its name and the date since it began to record.
wire::Description described_now(const Capture& capture) {
  auto description = capture.description();
  description.recording_id = new_uuid();
  description.hostname = host_name();
  description.time_ns = capture.now_ns();
  description.wall_ns = wall_ns();
  return description;
}

std::string span_text(std::uint64_t from_ns, std::uint64_t until_ns) {
  const auto ms = less_by(until_ns, from_ns) / 1'000'000;
  return std::to_string(ms / 1000) + '.' + std::to_string(1000 + ms % 1000).substr(1) + " s";
}

}  // namespace

SnapshotWriter::SnapshotWriter(FlightCapture& flight, const SnapshotStore& store, const FlightSettings& settings,
                               wire::Snapshot summary)
    : flight_{flight},
      ring_{flight.ring()},
      settings_{settings},
      description_{described_now(flight.capture())},
      draft_{store, parse_number<std::uint32_t>(description_.recording_id.substr(0, 8), 16).value_or(0)},
      summary_{std::move(summary)},
      sequencer_{description_,
                 {.room = less_by(store.quota(), closing_room),
                  .limit = "the quota",
                  .limit_option = "--quota",
                  .notify = [this](const std::string& text) { notify(text); }}} {
  Bytes preamble;
  wire::append_preamble(preamble);
  draft_.append(preamble);
  const auto from_ns = less_by(summary_.cause_ns, settings.before_ns);
  auto& metadata = sequencer_.metadata();
  metadata.from_ns = std::max(from_ns, flight.capture().description().time_ns);
  metadata.until_ns = summary_.cause_ns + settings.after_ns;
  metadata.jobs.emplace_back([this](Frames& out) {
    put_summary();  // Here for those that read no further.
    out.push_back(wire::encode(wire::Started{*flight_.started_ns()}));
    for (const auto& text : flight_.notices()) out.push_back(wire::encode(wire::Notice{text}));
    return false;
  });
  flight.capture().add_metadata(metadata);
  ring_.open({std::max(from_ns, *flight.started_ns()), metadata.until_ns});
}

// If the quota cannot hold the window, what is nearest to the cause is worth most.
void SnapshotWriter::fix_start() {
  const auto cause_ns = summary_.cause_ns;
  const auto held_from_ns = ring_.window().from_ns;
  const auto room = less_by(sequencer_.metadata().room, closing_room);
  ring_.narrow(settings_.after_ns == 0 ? room / 8 * 7 : room / 3 * 2, cause_ns);
  const auto from_ns = ring_.window().from_ns;
  if (from_ns + settings_.before_ns > cause_ns) {
    notify("the snapshot holds " + span_text(from_ns, cause_ns) + " before its cause, not " +
           span_text(0, settings_.before_ns) + ": " +
           (from_ns != held_from_ns                   ? "more would not fit the quota; raise --quota"
            : from_ns == flight_.started_ns()         ? "the flight recorder had not been on for longer"
            : flight_.capture().allotment().is_shrunk ? "the ring held no more; free some memory, or record less"
                                                      : "the ring held no more; raise --memory, or record less"));
  }
  put_summary();
}

SnapshotWriter::Progress SnapshotWriter::step() {
  if (phase_ == Phase::written) return Progress::written;
  const auto progress = put_some();
  if (progress == Progress::written) finish();
  Bytes bytes;
  for (const auto& frame : sequencer_.take()) {
    bytes.clear();
    wire::append_frame(bytes, frame);
    draft_.append(bytes);
  }
  if (progress != Progress::written) return progress;
  bytes.clear();
  wire::append_frame(bytes, wire::encode(wire::Index{{}, draft_.size()}));
  draft_.append(bytes);
  draft_.flush();
  phase_ = Phase::written;
  return progress;
}

SnapshotWriter::Progress SnapshotWriter::put_some() {
  if (sequencer_.put_metadata()) return Progress::busy;
  if (std::exchange(phase_, Phase::blocks) == Phase::metadata) fix_start();
  // More than a turn of the capture can add, or a busy device would leave us behind.
  for (int items = 0; !sequencer_.is_full(); ++items) {
    if (items == 64 || sequencer_.waiting_size() >= 512 * 1024) return Progress::busy;
    const auto item = ring_.next();
    if (!item) return ring_.all_read() ? Progress::written : Progress::waiting;
    const auto* watermark = std::get_if<wire::Watermark>(&*item);
    if (sequencer_.put(*item) && watermark != nullptr) watermark_ns_ = watermark->time_ns;
  }
  if (watermark_ns_ == 0) throw SetupError{"no part of the window fits the quota", "raise --quota"};
  cut_short(watermark_ns_, "more would not fit the quota; raise --quota");
  return Progress::written;
}

void SnapshotWriter::cut_short(std::uint64_t time_ns, const std::string& reason) {
  if (phase_ == Phase::written || time_ns >= ring_.window().until_ns) return;
  ring_.end_by(time_ns);
  sequencer_.metadata().until_ns = ring_.window().until_ns;
  cut_reason_ = reason.substr(0, 500);
}

bool SnapshotWriter::count_skipped(std::uint64_t triggers) {
  if (phase_ != Phase::written) summary_.skipped_during += triggers;
  return phase_ != Phase::written;
}

void SnapshotWriter::finish() {
  const auto [from_ns, until_ns] = ring_.window();
  if (!cut_reason_.empty()) {
    notify("the snapshot holds " + span_text(summary_.cause_ns, until_ns) + " after its cause, not " +
           span_text(0, settings_.after_ns) + ": " + cut_reason_);
  }
  put_summary();
  sequencer_.put_end(until_ns, "the snapshot's window ended");
}

void SnapshotWriter::put_summary() {
  summary_.from_ns = ring_.window().from_ns;
  summary_.until_ns = ring_.window().until_ns;
  sequencer_.put_closing(wire::encode(summary_));
}

void SnapshotWriter::notify(const std::string& text) {
  notices_.push_back(text);
  sequencer_.put_closing(wire::encode(wire::Notice{text}));
}

}  // namespace sonde
