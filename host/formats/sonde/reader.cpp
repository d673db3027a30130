#include "host/formats/sonde/reader.hpp"

#include <algorithm>
#include <deque>
#include <functional>
#include <utility>

#include "common/base/error.hpp"
#include "common/wire/archive.hpp"
#include "common/wire/messages.hpp"
#include "common/wire/opening.hpp"
#include "common/wire/snapshots.hpp"
#include "host/formats/sonde/clock.hpp"
#include "host/formats/sonde/frames.hpp"
#include "host/formats/sonde/runs.hpp"
#include "host/model/machine.hpp"

namespace sonde {
namespace {

constexpr std::size_t most_notices = 1000;
// A sample tells its thread's process, which is news only for a thread that died before a scan could see it.
constexpr std::uint64_t sample_lead_ns = 1'000'000'000;
// How far past the needed time we look for records that come late. A watermark already allows for 100 ms.
constexpr std::uint64_t lateness_ns = 10'000'000'000;

Device device_of(const wire::Description& description) {
  Device device;
  device.masks_stacks = description.masks_stacks;
  device.hides_recorder = !description.shows_recorder;
  device.arch = description.arch;
  device.word_size = description.abi().word_size;
  device.byte_order = description.abi().byte_order;
  device.page_size = description.page_size;
  device.cpus = description.cpus;
  if (description.cache_line_size != 0) device.cache_line_size = description.cache_line_size;
  device.hostname = description.hostname;
  device.kernel_release = description.kernel_release;
  device.recorder = description.recorder;
  device.clock = description.clock;
  device.wall_offset_ns =
      static_cast<std::int64_t>(static_cast<std::uint64_t>(description.wall_ns) - description.time_ns);
  device.buffers = description.buffers;
  device.streams = description.streams;
  for (const auto& counter : description.counters) {
    device.counters.push_back(counter.name);
    device.counter_codes.push_back({counter.type, counter.config});
  }
  return device;
}

// A snapshot's blocks reach past its window, but not for every CPU: what lies there would pass for all that happened.
bool is_outside(const SnapshotFacts& snapshot, const Record& record) {
  if (const auto* loss = std::get_if<Loss>(&record.body)) {
    if (loss->type().priority == StreamPriority::state || loss->source == StreamKind::frames) return false;
    return record.time_ns < snapshot.from_ns || loss->since_ns > snapshot.until_ns;
  }
  const bool timed = std::holds_alternative<TraceEvent>(record.body) || std::holds_alternative<Sample>(record.body) ||
                     std::holds_alternative<ThreadResumed>(record.body) ||
                     std::holds_alternative<StreamData>(record.body);
  return timed && (record.time_ns < snapshot.from_ns || record.time_ns > snapshot.until_ns);
}

// Puts a recording's event formats, enumerators, printk strings and kallsyms where they belong. Keeps the references.
class RecordingTexts {
 public:
  RecordingTexts(KernelSymbols& symbols, ReadStatus& status, std::function<void()> before_change)
      : symbols_{symbols}, status_{status}, before_change_{std::move(before_change)} {}

  void add(const wire::Texts& texts, EventCatalog& catalog) {
    constexpr std::size_t most_module_symbol_bytes = std::size_t{64} << 20;
    before_change_();
    for (const auto& [kind, system, text] : texts.texts) {
      if (kind == wire::TextKind::format && !catalog.add_format(system, text))
        ++status_.irregular["unreadable event formats"];
      if (kind == wire::TextKind::printk_formats) catalog.add_printk_formats(text);
      if (kind == wire::TextKind::enums) catalog.add_enums(parse_enum_lines(text));
      if (kind != wire::TextKind::kallsyms) continue;
      if (waiting_.empty()) {
        symbols_.add(text);
      } else if (waiting_.back().symbols.size() < most_module_symbol_bytes) {
        waiting_.back().symbols += text;
      }
    }
  }

  // Lines of kallsyms may be missing here.
  void mark_gap() {
    before_change_();
    symbols_.mark_gap();
  }

  // Takes a scan of the kernel, and removes the empty maps, which stand for unloaded modules. True if it changes the
  // modules of the start. A module may lie where another did, and its frames may overtake that one's events, so a
  // change and the symbols that follow it wait for apply_change(). Changes are put in time order.
  bool take_modules(wire::Process& kernel, bool has_begun) {
    std::vector<ModuleMap> maps;
    for (const auto& map : kernel.maps) {
      if (map.path == "[kernel.kallsyms]") return false;
      if (map.path.size() <= 2) continue;
      maps.push_back(
          {map.path.substr(1, map.path.size() - 2), TargetAddress{map.start}, TargetAddress{map.end}, map.build_id});
    }
    std::erase_if(kernel.maps, [](const wire::Mapping& map) { return map.end <= map.start; });
    if (!std::exchange(has_first_modules_, true) && !has_begun && symbols_.empty()) {
      before_change_();
      symbols_.place_modules(maps);
      return false;
    }
    kernel.time_ns = last_change_ns_ = std::max(last_change_ns_, kernel.time_ns);
    waiting_.push_back({std::move(maps), {}});
    return true;
  }

  void apply_change() {
    before_change_();
    symbols_.change_modules(waiting_.front().maps, waiting_.front().symbols);
    waiting_.pop_front();
  }

 private:
  struct Change {
    std::vector<ModuleMap> maps;
    std::string symbols;
  };

  KernelSymbols& symbols_;
  ReadStatus& status_;
  std::function<void()> before_change_;
  std::deque<Change> waiting_;
  std::uint64_t last_change_ns_ = 0;
  bool has_first_modules_ = false;
};

// Turns messages into runs, and lets their records out of the merge as the watermarks allow.
class RecordingInput final : public Input {
 public:
  explicit RecordingInput(std::unique_ptr<ByteSource> source);
  const Record* next() override;
  std::string_view format_name() const override { return "sonde"; }
  ClockLog whole_clock_log() override { return scan_clock_log(*source_); }

 private:
  void describe(const wire::Frame& frame);
  bool admit(const wire::Frame& frame);
  void take(const wire::Frame& frame);
  template <class Message>
  void take_as(const wire::Frame& frame);
  void take(const wire::Texts& texts);
  void take(wire::Notice notice);
  void take(wire::Scan scan);
  void take(wire::Image image);
  void take(wire::Block block);
  void take(const wire::Loss& loss);
  void take(const wire::Watermark& watermark);
  void take(const wire::End& end);
  void take(wire::Snapshot snapshot);
  void add_run(std::unique_ptr<Run> run, std::uint64_t first_ns);
  void add_loss(const std::optional<Record>& loss);
  void note_damage(const char* what, std::uint64_t count);
  bool can_skip(const wire::BlockHeader& block) const;
  bool can_skip(const wire::BulkStretch& stretch) const;
  bool skip_stretch();
  const wire::Index& index();
  bool rest_is_needless();
  void conclude(bool inside_frame);

  std::unique_ptr<ByteSource> source_;
  FrameReader frames_{*source_};
  RecordingLedger ledger_{status_};
  RecordingTexts texts_{kernel_symbols_, status_, [this] { announce_change(); }};
  Bytes last_texts_;
  StampTable stamps_{*source_};
  RecordedJitMaps jit_maps_;

  RunContext context_;
  Merge merge_;
  std::optional<std::uint64_t> watermark_ns_;
  bool watermark_is_new_ = false;
  std::uint64_t latest_ns_ = 0;
  std::uint64_t latest_block_ns_ = 0;
  bool exhausted_ = false;

  // For leaving out what is not needed.
  SkippedBlocks skipped_blocks_{context_};
  bool lost_state_ = false;
  std::optional<wire::Index> index_;
  std::size_t next_stretch_ = 0;
  bool looked_ahead_ = false;
  std::optional<wire::End> end_ahead_;
};

RecordingInput::RecordingInput(std::unique_ptr<ByteSource> source) : source_{std::move(source)} {
  context_.status = &status_;
  context_.stamps = &stamps_;
  Bytes preamble(wire::preamble_size);
  if (source_->read(0, preamble) == preamble.size()) {
    const auto first = frames_.next();
    if (wire::check_preamble(preamble, first, source_->name())) status_.irregular["damaged preambles"] = 1;
    if (first) {
      describe(*first);
      return;
    }
  }
  exhausted_ = true;
  status_.cut_reason = "it ends before its description of the device";
}

void RecordingInput::describe(const wire::Frame& frame) {
  auto description = wire::decode<wire::Description>(frame);
  if (!description || (description->word_size != 4 && description->word_size != 8)) {
    throw SetupError{source_->name() + " has a damaged description of the device, without which nothing can be decoded",
                     "use another copy"};
  }
  admit(frame);
  if (const auto refused = wire::check_streams(*description)) {
    status_.irregular["unusable declarations of streams"] = refused;
  }
  device_ = device_of(*description);
  catalog_ = std::make_unique<EventCatalog>(description->abi(), description->page_size, kernel_symbols_);
  context_.catalog = catalog_.get();
  context_.description = std::move(*description);
}

// A frame is read only when no record can go out without it, so a live view and a replay see the same.
const Record* RecordingInput::next() {
  for (;;) {
    const bool hurry = exhausted_ || context_.waiting_bytes > RunContext::most_waiting_bytes;
    if (const Record* record = hurry ? merge_.next() : watermark_ns_ ? merge_.next(*watermark_ns_) : nullptr) {
      if (status_.snapshot && is_outside(*status_.snapshot, *record)) continue;
      if (record->time_ns < latest_ns_) ++status_.irregular["records that came late, and are out of time order"];
      latest_ns_ = std::max(latest_ns_, record->time_ns);
      if (is_module_change(*record)) texts_.apply_change();
      return record;
    }
    if (exhausted_) return nullptr;
    if (std::exchange(watermark_is_new_, false)) {
      latest_ns_ = std::max(latest_ns_, skipped_blocks_.drop_until(*watermark_ns_));
      if (!rest_is_needless()) continue;
      ledger_.skip_to(*end_ahead_);
      conclude(false);
    } else if (skip_stretch()) {
      watermark_is_new_ = true;
    } else if (const auto frame = frames_.next()) {
      if (admit(*frame)) take(*frame);
    } else {
      conclude(frames_.inside_frame());
    }
  }
}

bool RecordingInput::admit(const wire::Frame& frame) {
  const auto missing = ledger_.admit(frame);
  if (missing > 0U) note_damage("missing or damaged frames", *missing);
  return missing.has_value();
}

void RecordingInput::take(const wire::Frame& frame) {
  if (!ledger_.has_end() && !add_to_clock_log(frame, clock_log_))
    ++status_.irregular["unusable measurements of the clock"];
  if (frame.type == wire::FrameType::round_trip) return;
  if (frame.type != wire::FrameType::texts) last_texts_.clear();
  switch (frame.type) {
    case wire::FrameType::texts:
      if (std::exchange(last_texts_, frame.payload) == frame.payload) return;  // A spare copy.
      return take_as<wire::Texts>(frame);
    case wire::FrameType::notice:
      return take_as<wire::Notice>(frame);
    case wire::FrameType::scan:
      return take_as<wire::Scan>(frame);
    case wire::FrameType::image:
      return take_as<wire::Image>(frame);
    case wire::FrameType::block:
      return take_as<wire::Block>(frame);
    case wire::FrameType::loss:
      return take_as<wire::Loss>(frame);
    case wire::FrameType::watermark:
      return take_as<wire::Watermark>(frame);
    case wire::FrameType::end:
      return take_as<wire::End>(frame);
    case wire::FrameType::snapshot:
      return take_as<wire::Snapshot>(frame);
    case wire::FrameType::description:
    case wire::FrameType::started:
    case wire::FrameType::index:
      return;
    default:
      ++status_.irregular["frames of unknown type"];
  }
}

template <class Message>
void RecordingInput::take_as(const wire::Frame& frame) {
  auto message = wire::decode<Message>(frame);
  if (!message) return note_damage("malformed frames", 1);
  take(std::move(*message));
}

void RecordingInput::take(const wire::Texts& texts) {
  texts_.add(texts, *catalog_);
  if (!jit_maps_.add(texts, device_)) ++status_.irregular["damaged or excess pieces of JIT maps"];
}

void RecordingInput::take(wire::Notice notice) {
  if (status_.notices.size() < most_notices) status_.notices.push_back(std::move(notice.text));
}

void RecordingInput::take(wire::Scan scan) {
  stamps_.identify_files(scan);
  for (auto& process : scan.processes) {
    if (process.pid == wire::Process::kernel_pid && texts_.take_modules(process, watermark_ns_.has_value())) {
      add_run(loss_run(module_change(process.time_ns), context_), process.time_ns);
    }
    const auto time_ns = process.time_ns;
    add_run(process_run(std::move(process), context_), time_ns);
  }
}

void RecordingInput::take(wire::Image image) {
  auto& vdso = context_.vdsos[image.wide ? 1 : 0];
  if (vdso || image.bytes.size() > wire::Image::largest) return note_damage("malformed frames", 1);
  // Images are found by their ID, so one that an old kernel built without any gets a name in its place.
  if (image.build_id.empty()) append(image.build_id, as_bytes(image.wide ? "vdso64" : "vdso32"));
  vdso = {image.bytes.size(), image.build_id};
  device_.images.push_back({std::move(image.build_id), std::move(image.bytes)});
}

void RecordingInput::take(wire::Block block) {
  ledger_.add(block);
  latest_block_ns_ = std::max(latest_block_ns_, block.last_ns);
  const wire::BlockHeader header{block.stream, block.first_ns, block.last_ns, block.count};
  auto run = block_run(std::move(block), context_);
  if (!run) return note_damage("blocks of unknown kind", 1);
  if (!can_skip(header)) return add_run(std::move(run), header.first_ns);
  const bool of_events = context_.type_of(header.stream).encoding == StreamEncoding::trace_pages;
  const bool of_samples = header.stream.kind == StreamKind::samples;
  if (of_events) skipped_.events += header.count;
  if (of_samples) skipped_.samples_by_counter[header.stream.index] += header.count;
  if (of_events || of_samples) skipped_.cover(header.first_ns, header.last_ns);
  skipped_blocks_.add(std::move(run), header.first_ns, header.last_ns);
}

void RecordingInput::take(const wire::Loss& loss) {
  ledger_.add(loss);
  const StreamType& type = context_.type_of(loss.stream);
  lost_state_ = lost_state_ || type.priority == StreamPriority::state;
  const Loss lost{loss.stream.kind, loss.cause, loss.since_ns, loss.count, &type};
  add_loss(Record{loss.until_ns, loss.stream.cpu, {}, {}, lost});
}

void RecordingInput::take(const wire::Watermark& watermark) {
  add_loss(ledger_.pass_watermark(watermark.time_ns));
  watermark_ns_ = std::max(watermark_ns_.value_or(0), watermark.time_ns);
  watermark_is_new_ = true;
}

void RecordingInput::take(const wire::End& end) {
  ledger_.add(end);
  add_loss(ledger_.close_gap(end.time_ns));
}

void RecordingInput::take(wire::Snapshot snapshot) {
  status_.snapshot = {std::move(snapshot.cause), snapshot.cause_ns,       snapshot.from_ns,
                      snapshot.until_ns,         snapshot.skipped_before, snapshot.skipped_during};
}

void RecordingInput::add_run(std::unique_ptr<Run> run, std::uint64_t first_ns) {
  if (first_ns < watermark_ns_) latest_ns_ = std::max(latest_ns_, skipped_blocks_.read_until(*watermark_ns_));
  merge_.add(std::move(run), first_ns);
}

void RecordingInput::add_loss(const std::optional<Record>& loss) {
  if (loss) add_run(loss_run(*loss, context_), loss->time_ns);
}

void RecordingInput::note_damage(const char* what, std::uint64_t count) {
  ledger_.note_damage(what, count, watermark_ns_);
  if (!watermark_ns_) texts_.mark_gap();
}

bool RecordingInput::can_skip(const wire::BlockHeader& block) const {
  const StreamType& type = context_.type_of(block.stream);
  if (type.priority == StreamPriority::state || block.count == 0) return false;
  if (block.first_ns < watermark_ns_) return false;  // Its late records are to be counted.
  // A snapshot's totals leave out parts of its blocks, by limits that are final only at its end.
  if (need_.only_counts) return !status_.snapshot;
  if (need_.time.overlaps(block.first_ns, block.last_ns)) return false;
  if (type.encoding != StreamEncoding::perf_records || block.first_ns > need_.time.last_ns) return true;
  return !lost_state_ && !ledger_.has_damage() && need_.time.first_ns - block.last_ns > sample_lead_ns;
}

bool RecordingInput::can_skip(const wire::BulkStretch& stretch) const {
  const auto [first_ns, last_ns] = need_.time;
  if (*watermark_ns_ > last_ns) return true;  // None of its blocks is late.
  if (stretch.latest_ns >= first_ns) return false;
  const auto& description = context_.description;
  const bool may_have_samples =
      !description.counters.empty() ||
      std::ranges::count(description.streams, StreamEncoding::perf_records, &StreamType::encoding) != 0;
  return !may_have_samples || (!lost_state_ && first_ns - stretch.latest_ns > sample_lead_ns);
}

// Passes over the stretch that begins here, if there is one that holds nothing of the needed time.
bool RecordingInput::skip_stretch() {
  const bool has_window = !need_.only_counts && (need_.time.first_ns != 0 || need_.time.last_ns != UINT64_MAX);
  if (!has_window || !watermark_ns_ || ledger_.has_end()) return false;
  if (ledger_.has_damage() || frames_.damaged_bytes() != 0) return false;
  const auto& stretches = index().stretches;
  while (next_stretch_ < stretches.size() && stretches[next_stretch_].offset < frames_.position()) ++next_stretch_;
  if (next_stretch_ == stretches.size()) return false;
  const wire::BulkStretch& stretch = stretches[next_stretch_];
  frames_.pause_at(stretch.offset);
  if (stretch.offset != frames_.position() || !can_skip(stretch)) return false;

  frames_.seek(stretch.end);
  ledger_.skip(stretch);
  last_texts_.clear();
  skipped_blocks_.add(nullptr, stretch.latest_ns, stretch.latest_ns);
  latest_block_ns_ = std::max(latest_block_ns_, stretch.latest_ns);
  watermark_ns_ = std::max(*watermark_ns_, stretch.watermark_ns);
  return true;
}

const wire::Index& RecordingInput::index() { return index_ ? *index_ : index_.emplace(read_index(*source_)); }

// A loss can reach back to any time: the kernel tells some only at the end. But the closing frame has their sum.
bool RecordingInput::rest_is_needless() {
  const auto last_ns = need_.time.last_ns;
  if (ledger_.has_open_gap() || *watermark_ns_ < last_ns || *watermark_ns_ - last_ns < lateness_ns) return false;
  if (!std::exchange(looked_ahead_, true)) end_ahead_ = find_recording_end(*source_, index());
  return end_ahead_ && ledger_.has_every_loss_of(*end_ahead_);
}

void RecordingInput::conclude(bool inside_frame) {
  exhausted_ = true;
  add_loss(ledger_.close_gap(std::max({latest_ns_, latest_block_ns_, watermark_ns_.value_or(0)})));
  ledger_.conclude(frames_.damaged_bytes(), inside_frame);
}

}  // namespace

std::unique_ptr<Input> open_recording(std::unique_ptr<ByteSource> source) {
  return std::make_unique<RecordingInput>(std::move(source));
}

}  // namespace sonde
