#include "daemon/flight/ring_recorder.hpp"

#include <algorithm>

#include "daemon/capture/log.hpp"
#include "daemon/capture/request_limits.hpp"
#include "daemon/flight/store.hpp"
#include "daemon/sources/clock.hpp"

namespace sonde {
namespace {

constexpr std::uint64_t checkpoint_pause_ns = 2'000'000'000;
// A cause is learnt of a little after its time.
constexpr std::uint64_t cause_delay_ns = 1'000'000'000;
// From a cause until its snapshot has come to the modules, on a slow disk.
constexpr std::uint64_t snapshot_delay_ns = 60'000'000'000;

wire::Request checked_request(const FlightSettings& settings) {
  check_request(settings.request);
  return Triggers::widened(settings.request, settings.triggers);
}

std::uint64_t memory_for_instruments(const FlightSettings& settings) {
  return less_by(settings.memory, Draft::piece_size + Triggers::memory_for(settings.triggers));
}

// For the modules' symbols, which cannot be read at the cause if the module has gone by then.
std::size_t module_room(const Instruments& instruments) {
  return std::min<std::size_t>(instruments.budget().spool / 16, 1 << 20);
}

}  // namespace

RingRecorder::RingRecorder(const FlightSettings& settings, std::function<void()> wake, Triggers::Handlers handlers)
    : wake_{std::move(wake)},
      compressor_{settings.request.effort},
      instruments_{checked_request(settings),
                   memory_for_instruments(settings),
                   read_free_memory(),
                   Triggers::instance_memory_for(settings.triggers),
                   [this](const std::string& text) { notify(text); },
                   wake_},
      modules_{ModuleWatch::First::kept, instruments_.description().time_ns, module_room(instruments_)},
      triggers_{settings.triggers, settings.request, instruments_, std::move(handlers)},
      packer_{instruments_, settings.request.effort, compressor_, build_ids_},
      ring_{instruments_.budget().spool - module_room(instruments_), settings.before_ns + cause_delay_ns},
      modules_kept_ns_{settings.before_ns + snapshot_delay_ns} {
  if (!instruments_.description().counters.empty()) build_ids_.vdso.emplace();
  wake_();
}

void RingRecorder::notify(const std::string& text) {
  if (std::ranges::find(notices_, text) != notices_.end()) return;
  log_line(text);
  notices_.push_back(text);
}

void RingRecorder::work() {
  if (!scan_ && ring_.wants_checkpoint() && now_ns() >= next_scan_ns_) {
    ring_.begin_checkpoint();
    scan_ = send_proc_scan(build_ids_, instruments_.wanted_maps(), compressor_);
  }
  if (scan_) scan_some();
  instruments_.drain().tend([this](Drained item) { accept(std::move(item)); });
  // A bounded turn, which leaves time for the snapshot and the link.
  for (int items = 0; items < 16; ++items) {
    auto item = instruments_.drain().take();
    if (!item) return;
    accept(std::move(*item));
  }
  wake_();
}

void RingRecorder::scan_some() {
  std::vector<wire::Frame> parts;
  bool more = scan_(parts);
  for (auto& part : parts) {
    if (ring_.add_to_checkpoint(std::move(part))) continue;
    notify("the names and maps of the oldest processes are left out, for want of room; raise --memory");
    more = false;
  }
  if (more) return wake_();
  scan_ = {};
  ring_.end_checkpoint(now_ns());
  next_scan_ns_ = now_ns() + checkpoint_pause_ns;
  if (started_ns_) return;
  started_ns_ = instruments_.switch_on();
  triggers_.begin(*started_ns_);
}

void RingRecorder::accept(Drained item) {
  if (auto* raw = std::get_if<RawBlock>(&item)) {
    if (!triggers_.inspect(*raw)) add_block(*raw);
    instruments_.drain().give_back(std::move(*raw));
  } else if (const auto* loss = std::get_if<wire::Loss>(&item)) {
    packer_.note(*loss);
    if (!triggers_.inspect(*loss)) ring_.add(*loss);
  } else if (const auto* notice = std::get_if<wire::Notice>(&item)) {
    notify(notice->text);
  } else if (const auto* watermark = std::get_if<wire::Watermark>(&item)) {
    modules_.forget_before(watermark->time_ns - std::min(watermark->time_ns, modules_kept_ns_));
    if (build_ids_.vdso) std::ranges::move(build_ids_.vdso->take(), std::back_inserter(images_));
    triggers_.end_round();
    ring_.add(wire::Watermark{modules_.settle(watermark->time_ns)});
    if (instruments_.must_give_way()) throw std::runtime_error{short_of_memory};
  } else {
    throw std::runtime_error{std::get<DrainEnded>(item).failure};  // Nothing else ends it.
  }
}

void RingRecorder::add_block(const RawBlock& raw) {
  auto block = packer_.summarize(raw);
  if (block.count == 0) return;
  packer_.pack(raw, block);
  if (block.stack_count != 0) block.stacks = compressor_.compress(raw.stacks());
  ring_.add(std::move(block));
}

}  // namespace sonde
