#include "daemon/flight/snapshot_writer.hpp"

#include <algorithm>

#include "common/base/ids.hpp"
#include "common/base/text.hpp"
#include "common/wire/archive.hpp"
#include "daemon/sources/clock.hpp"

namespace sonde {
namespace {

constexpr std::uint64_t closing_room = 4096;

// The device may have learnt its name and the date since it began to record.
wire::Description described_now(wire::Description description) {
  description.recording_id = new_uuid();
  description.hostname = host_name();
  description.time_ns = now_ns();
  description.wall_ns = wall_ns();
  return description;
}

std::string span_text(std::uint64_t from_ns, std::uint64_t until_ns) {
  const auto ms = (until_ns - std::min(from_ns, until_ns)) / 1'000'000;
  return std::to_string(ms / 1000) + '.' + std::to_string(1000 + ms % 1000).substr(1) + " s";
}

}  // namespace

SnapshotWriter::SnapshotWriter(RingRecorder& recorder, const SnapshotStore& store, const FlightSettings& settings,
                               wire::Snapshot summary)
    : recorder_{recorder},
      ring_{recorder.ring()},
      settings_{settings},
      description_{described_now(recorder.instruments().description())},
      draft_{store, parse_number<std::uint32_t>(description_.recording_id.substr(0, 8), 16).value_or(0)},
      summary_{std::move(summary)} {
  auto& compressor = recorder.compressor();
  const auto& plan = recorder.instruments().plan();
  const auto began_ns = recorder.instruments().description().time_ns;
  Bytes preamble;
  wire::append_preamble(preamble);
  draft_.append(preamble);
  jobs_.push_back(send_description(description_));
  jobs_.emplace_back([this](auto&) {
    put_summary();  // Here for those that read no further.
    put(wire::encode(wire::Started{*recorder_.started_ns()}));
    for (const auto& text : recorder_.notices()) put(wire::encode(wire::Notice{text}));
    return false;
  });
  jobs_.push_back(send_formats(plan.top, plan.formats(), compressor));
  if (!plan.buffers.empty()) jobs_.push_back(send_printk_formats(plan.top, compressor));
  const auto from_ns = std::max(summary_.cause_ns - std::min(summary_.cause_ns, settings.before_ns), began_ns);
  recorder.modules().forget_before(from_ns + 1);
  standing_modules_ = recorder.modules().standing_since(from_ns);
  jobs_.push_back(send_kernel_maps(standing_modules_, began_ns, compressor));
  jobs_.push_back(symbols_job(began_ns));
  jobs_.emplace_back([this](auto&) {
    put_module_changes();
    fix_start();
    return false;
  });
  const auto cause_ns = summary_.cause_ns;
  ring_.open({std::max(cause_ns - std::min(cause_ns, settings.before_ns), *recorder.started_ns()),
              cause_ns + settings.after_ns});
}

// Part of the symbols would give wrong names, so if they crowd out the events they are all taken back.
Job SnapshotWriter::symbols_job(std::uint64_t time_ns) {
  using Place = std::pair<std::uint64_t, std::uint64_t>;
  return [this, symbols = send_kallsyms(standing_modules_, recorder_.modules(), time_ns, recorder_.compressor()),
          start = std::optional<Place>{}](std::vector<wire::Frame>& out) mutable {
    if (!start) start = Place{draft_.size(), sequence_};
    const bool more = symbols(out);
    auto size = draft_.size();
    for (const auto& frame : out) size += frame.wire_size();
    if (size <= settings_.quota / 4 * 3) return more;
    out.clear();
    draft_.rewind(start->first);
    sequence_ = start->second;
    notify("the kernel's symbols are left out, since they would fill the quota; raise --quota to have them");
    return false;
  };
}

// If the quota cannot hold the window, what is nearest to the cause is worth most.
void SnapshotWriter::fix_start() {
  const auto cause_ns = summary_.cause_ns;
  const auto held_from_ns = ring_.window().from_ns;
  const auto room = draft_.room() - std::min(draft_.room(), 2 * closing_room);
  ring_.narrow(settings_.after_ns == 0 ? room / 8 * 7 : room / 3 * 2, cause_ns);
  const auto from_ns = ring_.window().from_ns;
  if (from_ns + settings_.before_ns > cause_ns) {
    notify("the snapshot holds " + span_text(from_ns, cause_ns) + " before its cause, not " +
           span_text(0, settings_.before_ns) + ": " +
           (from_ns != held_from_ns                      ? "more would not fit the quota; raise --quota"
            : from_ns == recorder_.started_ns()          ? "the flight recorder had not been on for longer"
            : recorder_.instruments().budget().is_shrunk ? "the ring held no more; free some memory, or record less"
                                                         : "the ring held no more; raise --memory, or record less"));
  }
  put_summary();
}

SnapshotWriter::Progress SnapshotWriter::step() {
  if (written_) return Progress::written;
  if (jobs_.empty()) return copy_from_ring();
  run_next_job();
  return Progress::busy;
}

void SnapshotWriter::run_next_job() {
  std::vector<wire::Frame> frames;
  if (!jobs_.front()(frames)) jobs_.pop_front();
  for (auto& frame : frames) put(std::move(frame));
}

void SnapshotWriter::put_module_changes() {
  while (auto change = recorder_.modules().read(next_module_change_)) {
    if (change->time_ns > ring_.window().until_ns) continue;
    const auto standing = std::ranges::find(standing_modules_, change->map.path, &wire::Mapping::path);
    if (standing != standing_modules_.end() && change->time_ns <= ring_.window().from_ns) continue;
    auto size = draft_.size();
    for (const auto& frame : change->symbols) size += frame.wire_size();
    if (size > settings_.quota / 4 * 3) change->symbols.clear();
    for (auto& frame : frames_of(std::move(*change))) put(std::move(frame));
  }
}

SnapshotWriter::Progress SnapshotWriter::copy_from_ring() {
  put_module_changes();
  for (const auto& images = recorder_.images(); images_written_ < images.size(); ++images_written_)
    put(wire::encode(images[images_written_], recorder_.compressor()));
  // More than a turn of the recorder can add, or a busy device would leave us behind.
  for (int items = 0; items < 64; ++items) {
    auto item = ring_.next();
    if (!item && !ring_.all_read()) return Progress::waiting;
    const auto encoded = [](auto& message) {
      if constexpr (std::is_same_v<decltype(message), wire::Frame&>) {
        return std::move(message);
      } else {
        return wire::encode(message);
      }
    };
    auto frame = item ? std::visit(encoded, *item) : wire::Frame{};
    const bool fits = frame.wire_size() + closing_room <= draft_.room();
    if (item && !fits) {
      if (watermark_ns_ == 0) throw SetupError{"no part of the window fits the quota", "raise --quota"};
      cut_short(watermark_ns_, "more would not fit the quota; raise --quota");
    }
    if (!item || !fits) {
      finish();
      return Progress::written;
    }
    if (const auto* block = std::get_if<wire::Block>(&*item)) totals_.add(*block);
    if (const auto* loss = std::get_if<wire::Loss>(&*item)) totals_.add(*loss);
    if (const auto* watermark = std::get_if<wire::Watermark>(&*item)) watermark_ns_ = watermark->time_ns;
    put(std::move(frame));
  }
  return Progress::busy;
}

void SnapshotWriter::cut_short(std::uint64_t time_ns, const std::string& reason) {
  if (written_ || time_ns >= ring_.window().until_ns) return;
  ring_.end_by(time_ns);
  cut_reason_ = reason.substr(0, 500);
}

bool SnapshotWriter::count_skipped(std::uint64_t triggers) {
  if (!written_) summary_.skipped_during += triggers;
  return !written_;
}

void SnapshotWriter::finish() {
  const auto [from_ns, until_ns] = ring_.window();
  if (!cut_reason_.empty()) {
    notify("the snapshot holds " + span_text(summary_.cause_ns, until_ns) + " after its cause, not " +
           span_text(0, settings_.after_ns) + ": " + cut_reason_);
  }
  put_summary();
  put(wire::encode(wire::End{until_ns, totals_, "the snapshot's window ended"}));
  Bytes index;
  wire::append_frame(index, wire::encode(wire::Index{{}, draft_.size()}));
  draft_.append(index);
  draft_.flush();
  written_ = true;
}

void SnapshotWriter::put(wire::Frame frame) {
  frame.sequence = ++sequence_;
  Bytes bytes;
  wire::append_frame(bytes, frame);
  draft_.append(bytes);
}

void SnapshotWriter::put_summary() {
  summary_.from_ns = ring_.window().from_ns;
  summary_.until_ns = ring_.window().until_ns;
  put(wire::encode(summary_));
}

void SnapshotWriter::notify(const std::string& text) {
  notices_.push_back(text);
  put(wire::encode(wire::Notice{text}));
}

}  // namespace sonde
