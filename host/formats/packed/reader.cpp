#include "host/formats/packed/reader.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/wire/opening.hpp"
#include "host/formats/packed/chunks.hpp"
#include "host/formats/packed/named_code.hpp"
#include "host/formats/packed/protobuf.hpp"
#include "host/formats/sonde/clock.hpp"

namespace sonde {
namespace packed {
namespace {

bool is_word_size(WordSize size) { return size == WordSize::bits32 || size == WordSize::bits64; }

std::endian order_of(bool big_endian) { return big_endian ? std::endian::big : std::endian::little; }

void make_stream_printable(StreamType& type) {
  for (std::string* word : {&type.name, &type.unit, &type.units}) {
    *word = printable(*word);
    require_sound(!word->empty() && word->size() <= 4 * wire::longest_stream_word);  // A byte may have become \xNN.
  }
}

// Takes the entries that tell of clocks, and passes over the others.
void take_clock_entry(EntryKind kind, std::string_view entry, ClockLog& log) {
  if (kind == EntryKind::clock_span) decode(entry, log);
  if (kind != EntryKind::clock) return;
  ClockLog::Host host;
  decode(entry, host);
  for (const ClockTrip& trip : host.trips) {
    const auto wall_ns = static_cast<std::int64_t>(trip.returned_ns + static_cast<std::uint64_t>(host.wall_offset_ns));
    require_sound(
        add_round_trip({host.clock, trip.asked_ns, trip.heard_ns, trip.answered_ns, trip.returned_ns, wall_ns}, log));
  }
}

class PackedInput final : public Input, public NamedCode {
 public:
  explicit PackedInput(std::unique_ptr<ByteSource> source);
  const Record* next() override;
  std::string_view format_name() const override { return format_.name; }
  ClockLog whole_clock_log() override;

 private:
  enum class Taken : std::uint8_t { record, other, end };

  Taken take_next();
  void take_record(EntryKind kind, std::string_view entry);
  void take_sample(std::string_view entry);
  void take_other(EntryKind kind, std::string_view entry);
  void take_packing(std::string_view entry);
  void take_device(std::string_view entry);
  void take_catalog(std::string_view entry);
  void take_stream_type(std::string_view entry);
  void take_status(std::string_view entry);
  const StreamType* stream_type(StreamKind kind) const;
  void conclude(std::string_view failure);

  std::unique_ptr<ByteSource> source_;
  ChunkReader chunks_{*source_};
  Bytes chunk_;
  protozero::pbf_reader entries_;
  std::string_view times_;
  std::uint64_t time_ns_ = 0;
  StoredFormat format_;
  std::map<StreamKind, StreamType> stream_types_;
  Record record_;
  bool has_device_ = false;
  bool has_status_ = false;
  bool ended_ = false;
};

PackedInput::PackedInput(std::unique_ptr<ByteSource> source) : source_{std::move(source)} {
  Bytes preamble(wire::preamble_size);
  source_->read(0, preamble);
  while (!has_device_ && take_next() == Taken::other) continue;
  if (!has_device_ || !status_.packed) {
    throw SetupError{source_->name() + " is a packed recording whose start is cut or damaged", "use another copy"};
  }
}

const Record* PackedInput::next() {
  auto taken = Taken::other;
  while (taken == Taken::other) taken = take_next();
  return taken == Taken::record ? &record_ : nullptr;
}

PackedInput::Taken PackedInput::take_next() {
  if (ended_) return Taken::end;
  try {
    while (!entries_.next()) {
      if (!chunks_.next(chunk_)) {
        conclude(chunks_.failure().empty() && !has_status_ ? damage_text : chunks_.failure());
        return Taken::end;
      }
      entries_ = {as_text(chunk_).data(), chunk_.size()};
      times_ = {};
    }
    const EntryKind kind{entries_.tag()};
    const auto entry = take_bytes(entries_);
    if (kind > EntryKind::last_record) {
      take_other(kind, entry);
      return Taken::other;
    }
    time_ns_ += static_cast<std::uint64_t>(protozero::decode_zigzag64(take_varint(times_)));
    if (kind > EntryKind::data) {
      ++status_.irregular["records of a kind that only a later version reads"];
      return Taken::other;
    }
    take_record(kind, entry);
    return Taken::record;
  } catch (const protozero::exception&) {
    conclude(damage_text);
    return Taken::end;
  }
}

void PackedInput::take_record(EntryKind kind, std::string_view entry) {
  record_.time_ns = time_ns_;
  record_.cpu.reset();
  record_.pid.reset();
  record_.tid.reset();
  auto& body = record_.body;
  switch (kind) {
    case EntryKind::event:
      return decode(entry, record_, body.emplace<TraceEvent>());
    case EntryKind::sample:
      return take_sample(entry);
    case EntryKind::loss: {
      Loss& loss = body.emplace<Loss>();
      decode(entry, record_, loss);
      loss.declared = stream_type(loss.source);
      return;
    }
    case EntryKind::map:
      return decode(entry, record_, body.emplace<MapAdded>());
    case EntryKind::name:
      return decode(entry, record_, body.emplace<ThreadNamed>());
    case EntryKind::fork:
      return decode(entry, record_, body.emplace<ThreadForked>());
    case EntryKind::data: {
      StoredData data;
      decode(entry, record_, data);
      body = StreamData{stream_type(data.stream), data.bytes};
      return;
    }
    default:
      if (kind == EntryKind::scan) body = ProcessScanned{};
      if (kind == EntryKind::exit) body = ThreadExited{};
      if (kind == EntryKind::resume) body = ThreadResumed{};
      return decode(entry, record_);
  }
}

void PackedInput::take_sample(std::string_view entry) {
  Sample& sample = record_.body.emplace<Sample>();
  StoredStack stack;
  decode(entry, record_, sample, stack);
  require_sound(sample.counter < device_.counters.size() && sample.mode <= CpuMode::guest_user);
  require_sound(sample.call_chain.size() <= 8 * most_stored_frames);
  if (stack.had_copy) sample.user.emplace();
  set_stack(stack);
}

void PackedInput::take_other(EntryKind kind, std::string_view entry) {
  switch (kind) {
    case EntryKind::times:
      times_ = entry;
      return;
    case EntryKind::packing:
      return take_packing(entry);
    case EntryKind::device:
      return take_device(entry);
    case EntryKind::catalog:
      return take_catalog(entry);
    case EntryKind::catalog_text: {
      EventCatalog::Addition addition;
      decode(entry, addition);
      require_sound(catalog_ != nullptr);
      announce_change();
      return catalog_->apply(addition);
    }
    case EntryKind::kernel_symbols: {
      KernelSymbols::Change change;
      decode(entry, change);
      require_sound(has_device_);  // Whoever watches them begins only then.
      announce_change();
      return kernel_symbols_.apply(change);
    }
    case EntryKind::stream_type:
      return take_stream_type(entry);
    case EntryKind::word:
      return add_word(entry);
    case EntryKind::code: {
      StoredCode code;
      decode(entry, code);
      return add_code(code);
    }
    case EntryKind::status:
      return take_status(entry);
    default:
      return take_clock_entry(kind, entry, clock_log_);
  }
}

void PackedInput::take_packing(std::string_view entry) {
  StoredFormat format;
  PackFacts facts;
  decode(entry, format, facts);
  require_sound(format.name == "sonde" || format.name == "trace.dat" || format.name == "perf.data");
  require_sound(facts.ids.size() <= most_chosen_ids);
  for (const auto& thread : facts.threads_at_start) {
    require_sound(thread.tid >= 0 && thread.status <= PackFacts::Thread::Status::asleep);
  }
  if (!status_.packed) format_ = format;
  status_.packed = std::move(facts);
}

void PackedInput::take_device(std::string_view entry) {
  StoredByteOrder order;
  Device device;
  decode(entry, order, device);
  device.byte_order = order_of(order.big_endian);
  require_sound(is_word_size(device.word_size.value_or(WordSize::bits64)));
  require_sound(device.counters.size() == device.counter_codes.size() &&
                device.counters.size() >= device_.counters.size());
  require_sound(!has_device_ || (device.byte_order == device_.byte_order && (device.word_size || !device_.word_size)));
  require_sound(device.streams.size() <= wire::most_declared_streams);
  std::ranges::for_each(device.streams, make_stream_printable);
  device_ = std::move(device);
  has_device_ = true;
}

void PackedInput::take_catalog(std::string_view entry) {
  StoredCatalog stored;
  decode(entry, stored);
  // Formats that were handed out must stay in place.
  require_sound(!catalog_ && is_word_size(stored.word_size) && device_.word_size);
  announce_change();
  catalog_ = std::make_unique<EventCatalog>(TargetAbi{stored.word_size, order_of(stored.big_endian)}, stored.page_size,
                                            kernel_symbols_);
}

void PackedInput::take_stream_type(std::string_view entry) {
  StreamType type;
  decode(entry, type);
  make_stream_printable(type);
  stream_types_.try_emplace(type.kind, type);
}

void PackedInput::take_status(std::string_view entry) {
  ReadStatus status;
  StoredCounts counts;
  decode(entry, status, counts);
  require_sound(!std::exchange(has_status_, true) && status.complete == status.cut_reason.empty());
  status.irregular = std::move(status_.irregular);
  for (const auto& [what, count] : counts.irregular) status.irregular[what] += count;
  status.packed = std::move(status_.packed);
  status_ = std::move(status);
}

const StreamType* PackedInput::stream_type(StreamKind kind) const {
  const auto found = stream_types_.find(kind);
  require_sound(found != stream_types_.end());
  return &found->second;
}

void PackedInput::conclude(std::string_view failure) {
  ended_ = true;
  if (failure.empty()) return;
  status_.complete = status_.damaged = false;
  status_.cut_reason = failure;
}

ClockLog PackedInput::whole_clock_log() {
  require_file_for_clocks(*source_);
  ClockLog log;
  Bytes chunk;
  if (!ChunkReader{*source_}.last(chunk)) return log;
  try {
    for (protozero::pbf_reader entries{as_text(chunk).data(), chunk.size()}; entries.next();) {
      const EntryKind kind{entries.tag()};
      take_clock_entry(kind, take_bytes(entries), log);
    }
  } catch (const protozero::exception&) {
    return {};  // The reading will come to the damage, and tell.
  }
  return log;
}

}  // namespace
}  // namespace packed

bool is_packed_recording(ByteView start) { return packed::opens_packed_recording(start); }

std::unique_ptr<Input> open_packed_recording(std::unique_ptr<ByteSource> source) {
  return std::make_unique<packed::PackedInput>(std::move(source));
}

}  // namespace sonde
