#include "daemon/capture/recorder.hpp"

#include "common/wire/archive.hpp"
#include "daemon/capture/request_limits.hpp"
#include "daemon/sources/clock.hpp"

namespace sonde {
namespace {

// Of compressed bytes, in one turn of the event loop. A write takes several turns, and must carry more than is packed
// in them, or a burst would pile up in the spool beside a link that could have taken it.
constexpr std::size_t packing_turn_size = 12 * 1024;
constexpr std::size_t turn_size = 64 * 1024;
constexpr std::uint64_t rescan_pause_ns = 2'000'000'000;
constexpr std::size_t module_room = 1 << 20;  // For the compressed symbols of new modules, until they are sent.

const wire::Request& checked(const wire::Request& request) {
  check_request(request);
  return request;
}

}  // namespace

Recorder::Recorder(const wire::Request& request, std::uint64_t memory, const FreeMemory& free,
                   std::function<void()> wake)
    : wake_{std::move(wake)},
      compressor_{request.effort},
      instruments_{std::make_unique<Instruments>(
          checked(request), memory, free, 0, [this](const std::string& text) { notify(text); }, wake_)},
      packer_{*instruments_, request.effort, compressor_, build_ids_},
      window_{instruments_->budget().window},
      spool_{instruments_->budget().spool},
      room_{room_within(request.max_size, instruments_->most_streams())} {
  if (request.fetch) build_ids_.files.emplace();
  if (!instruments_->description().counters.empty()) build_ids_.vdso.emplace();
  jobs_.push_front(send_description(instruments_->description()));
  // The scan comes before the events, so that no event or sample precedes the names and maps that it needs.
  jobs_.push_back(send_proc_scan(build_ids_, instruments_->wanted_maps(), compressor_));
  jobs_.emplace_back([this](auto&) {
    switch_on();
    return false;
  });
  wake_();
}

void Recorder::notify(const std::string& text) { jobs_.push_back(send_frame(wire::encode(wire::Notice{text}))); }

void Recorder::switch_on() {
  const auto described_ns = instruments_->description().time_ns;
  const auto modules =
      modules_.emplace(ModuleWatch::First::left_to_caller, described_ns, module_room).standing_since(described_ns);
  const auto symbols = [&] { return send_kallsyms(modules, *modules_, described_ns, compressor_); };
  // Part of the symbols would give wrong names, so under a tight limit they are all left out.
  constexpr std::uint64_t roomy = 16 << 20;
  const bool with_symbols = room_ >= roomy || job_fits(symbols(), room_ / 4 * 3);
  const auto start_ns = instruments_->switch_on();
  on_ = true;
  if (!end_.reason.empty()) instruments_->drain().stop();

  jobs_.push_back(send_frame(wire::encode(wire::Started{start_ns})));
  const auto& plan = instruments_->plan();
  jobs_.push_back(send_formats(plan.top, plan.formats(), compressor_));
  if (!plan.buffers.empty()) jobs_.push_back(send_printk_formats(plan.top, compressor_));
  jobs_.push_back(send_kernel_maps(modules, described_ns, compressor_));
  if (with_symbols) {
    jobs_.push_back(symbols());
  } else {
    notify("the kernel's symbols are left out, since they would fill the file; raise --max-size to have them");
  }
}

void Recorder::stop(const std::string& reason) {
  if (end_.reason.empty()) end_.reason = reason;
  if (on_ && instruments_) instruments_->drain().stop();
}

std::optional<std::chrono::milliseconds> Recorder::work_in() {
  return instruments_ ? instruments_->drain().tend_in() : std::nullopt;
}

void Recorder::work() {
  if (instruments_) instruments_->drain().tend([this](Drained item) { accept(std::move(item)); });
  // Shed blocks add nothing to the spool, so the items are counted too.
  const auto enough = spool_.used() + packing_turn_size;
  for (int items = 0; instruments_; ++items) {
    if (spool_.used() >= enough || items == 32) return wake_();
    auto item = instruments_->drain().take();
    if (!item) return;
    accept(std::move(*item));
  }
}

void Recorder::accept(Drained item) {
  if (auto* raw = std::get_if<RawBlock>(&item)) {
    auto block = packer_.summarize(*raw);
    if (block.count != 0 && spool_.has_room_for(block.stream)) {
      packer_.pack(*raw, block);
      if (block.stack_count != 0 && spool_.has_room_for_stacks()) block.stacks = compressor_.compress(raw->stacks());
      spool_.add(std::move(block));
      send_images();
    } else if (block.count != 0) {
      spool_.shed(block);
    }
    instruments_->drain().give_back(std::move(*raw));
  } else if (const auto* loss = std::get_if<wire::Loss>(&item)) {
    packer_.note(*loss);
    spool_.add(*loss);
  } else if (const auto* notice = std::get_if<wire::Notice>(&item)) {
    notify(notice->text);
  } else if (const auto* watermark = std::get_if<wire::Watermark>(&item)) {
    spool_.add(wire::Watermark{modules_->settle(watermark->time_ns)});
    if (end_.reason.empty() && instruments_->must_give_way()) give_way();
  } else {
    const auto& drained = std::get<DrainEnded>(item);
    if (!drained.failure.empty()) throw std::runtime_error{drained.failure};
    if (modules_) modules_->finish();
    send_module_changes();
    end_.time_ns = drained.time_ns;
    if (end_.reason.empty()) end_.reason = "the duration passed";
    spool_.finish();
    instruments_.reset();  // The device is free now, however long the link takes.
  }
}

void Recorder::give_way() {
  constexpr std::size_t backlog = 1 << 20;  // Less goes out in a moment, or is not worth its loss.
  notify(std::string{"warning: "} + short_of_memory);
  stop(short_of_memory);
  if (spool_.used() < backlog) return;
  spool_.close(LossCause::spool_full);
  return_free_memory();
}

void Recorder::send_images() {
  if (!build_ids_.vdso) return;
  for (const auto& image : build_ids_.vdso->take()) jobs_.push_back(send_frame(wire::encode(image, compressor_)));
}

// A module brings its own symbols and trace_printk formats.
void Recorder::send_module_changes() {
  if (!modules_) return;
  while (auto change = modules_->take()) {
    for (auto& frame : frames_of(std::move(*change))) jobs_.push_back(send_frame(std::move(frame)));
  }
  if (!modules_->take_stir() || !instruments_ || instruments_->plan().buffers.empty()) return;
  jobs_.push_back(send_printk_formats(instruments_->plan().top, compressor_));
}

std::vector<wire::Frame> Recorder::take_frames() {
  std::vector<wire::Frame> frames;
  if (jobs_.empty()) send_module_changes();  // While jobs wait for a stalled link, more must not pile up behind them.
  if (jobs_.empty() && instruments_ && now_ns() >= next_rescan_ns_ && spool_.take_rescan_request()) {
    jobs_.push_back(send_proc_scan(build_ids_, instruments_->wanted_maps(), compressor_));
  }
  if (jobs_.empty()) {
    take_spooled(frames);
  } else {
    run_next_job(frames);
  }
  if (jobs_.empty() && spool_.front() == nullptr && !instruments_ && !ended_) take_end(frames);
  if (frames.empty() && (!jobs_.empty() || spool_.front() != nullptr)) wake_();
  for (auto& frame : frames) frame.sequence = ++sequence_;
  return frames;
}

void Recorder::run_next_job(std::vector<wire::Frame>& out) {
  std::vector<wire::Frame> made;
  if (full_ || !jobs_.front()(made)) jobs_.pop_front();
  send_images();
  next_rescan_ns_ = now_ns() + rescan_pause_ns;
  for (auto& frame : made) {
    if (admit(frame)) out.push_back(std::move(frame));
  }
  if (full_ && !described_) throw SetupError{"the description of the device alone exceeds --max-size", "raise it"};
}

void Recorder::take_spooled(std::vector<wire::Frame>& out) {
  if (!std::exchange(described_, true)) return_free_memory();  // It took more than the events will.
  for (std::size_t size = 0; size < turn_size && spool_.front() != nullptr;) {
    const Spool::Item& item = *spool_.front();
    auto frame = std::visit([](const auto& message) { return wire::encode(message); }, item);
    if (!full_ && !admit(frame)) return;  // What a closed spool yields has its room set aside.
    if (const auto* block = std::get_if<wire::Block>(&item)) end_.totals.add(*block);
    if (const auto* loss = std::get_if<wire::Loss>(&item)) end_.totals.add(*loss);
    spool_.pop();
    size += frame.wire_size();
    out.push_back(std::move(frame));
  }
}

bool Recorder::admit(const wire::Frame& frame) {
  if (frame.wire_size() <= room_) {
    room_ -= frame.wire_size();
    return true;
  }
  full_ = true;
  end_.reason = "the file reached --max-size";
  stop(end_.reason);
  spool_.close(LossCause::size_limit);
  if (!instruments_) spool_.finish();
  wake_();
  return false;
}

void Recorder::take_end(std::vector<wire::Frame>& out) {
  out.push_back(wire::encode(end_));
  ended_ = true;
}

}  // namespace sonde
