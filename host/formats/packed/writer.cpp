#include "host/formats/packed/writer.hpp"

#include <xxhash.h>

#include "common/base/error.hpp"
#include "host/formats/packed/protobuf.hpp"

namespace sonde {
namespace {

using packed::EntryKind;

constexpr std::size_t full_chunk_size = std::size_t{2} << 20;

std::uint64_t hash_of_text(std::uint64_t hash, std::optional<std::string_view> text) {
  return text && !text->empty() ? XXH64(text->data(), text->size(), hash) : hash_step(hash, text ? 1 : 2);
}

std::uint64_t hash_of_name(const CodeName& name) {
  auto hash = hash_of_text(hash_of_text(name.offset, name.file), name.symbol);
  hash = hash_step(hash, name.reason ? static_cast<std::uint64_t>(*name.reason) + 1 : 0);
  if (name.search == nullptr) return hash;
  return hash_of_text(hash_step(hash, name.search->unverified ? 1 : 2), as_text(name.search->host_build_id));
}

std::uint64_t hash_of_source(const std::vector<SourceFrame>& source, std::optional<std::uint64_t> function_start) {
  auto hash = hash_step(source.size(), function_start.value_or(UINT64_MAX));
  for (const SourceFrame& frame : source) {
    hash = hash_of_text(hash_of_text(hash_step(hash, frame.line.value_or(0)), frame.function), frame.file);
  }
  return hash;
}

SetupError too_much_code() {
  return {"the stacks pass through more code than a packed recording can name",
          "cut it down with --pid, --from or --to"};
}

template <class... Lambdas>
struct EachBody : Lambdas... {
  using Lambdas::operator()...;
};
template <class... Lambdas>
EachBody(Lambdas...) -> EachBody<Lambdas...>;

}  // namespace

void PackedWriter::add(EntryKind kind, std::string& chunk, const auto&... parts) {
  entry_.clear();
  packed::encode(entry_, parts...);
  protozero::pbf_writer{chunk}.add_bytes(static_cast<protozero::pbf_tag_type>(kind), entry_);
}

void PackedWriter::add_record(EntryKind kind, const Record& record, const auto&... parts) {
  const auto step_ns = static_cast<std::int64_t>(record.time_ns - std::exchange(time_ns_, record.time_ns));
  packed::append_varint(times_, protozero::encode_zigzag64(step_ns));
  add(kind, entries_, record, parts...);
}

PackedWriter::PackedWriter(Pass& pass, const PackFacts& facts, packed::ChunkWriter::Output output)
    : pass_{pass}, input_{pass.input()}, chunks_{std::move(output)} {
  add_packing(facts);
  follow_device();
  flush(packed::ChunkEnd::chunk);
  input_.watch_kernel_symbols(
      [this](const KernelSymbols::Change& change) { add(EntryKind::kernel_symbols, kernel_changes_, change); });
  follow_catalog();
}

PackedWriter::~PackedWriter() {
  input_.watch_kernel_symbols({});
  if (input_.catalog() != nullptr) input_.catalog()->watch({});
}

void PackedWriter::write(const Record& record, const Stack* stack) {
  // A piped perf.data tells of its device as it goes: nearly all before its first record, and counters at any time.
  const auto* map = std::get_if<MapAdded>(&record.body);
  const bool may_tell = times_.empty() || (map != nullptr && map->kernel);
  if (may_tell || counters_ != input_.device().counters.size()) follow_device();
  follow_catalog();
  if (!kernel_changes_.empty()) entries_ += std::exchange(kernel_changes_, {});

  machine_.apply(record);
  // There is no catch-all, so a new kind of record does not compile until it can be packed.
  std::visit(EachBody{[&](const TraceEvent& event) { add_record(EntryKind::event, record, event); },
                      [&](const Sample& sample) { add_sample(record, sample, *stack); },
                      [&](const Loss& loss) {
                        add_stream_type(loss.source, loss.type());
                        add_record(EntryKind::loss, record, loss);
                      },
                      [&](const MapAdded& added) { add_record(EntryKind::map, record, added); },
                      [&](const ProcessScanned&) { add_record(EntryKind::scan, record); },
                      [&](const ThreadNamed& named) { add_record(EntryKind::name, record, named); },
                      [&](const ThreadForked& forked) { add_record(EntryKind::fork, record, forked); },
                      [&](const ThreadExited&) { add_record(EntryKind::exit, record); },
                      [&](const ThreadResumed&) { add_record(EntryKind::resume, record); },
                      [&](const StreamData& data) {
                        add_stream_type(data.stream->kind, *data.stream);
                        add_record(EntryKind::data, record, packed::StoredData{data.stream->kind, data.bytes});
                      }},
             record.body);
  flush_if_full();
}

void PackedWriter::finish(const PackFacts& facts, const NameVisitor& on_name) {
  // A report names its code at the end, when more may be known of a file than at its first sample.
  for (const auto& [location, code] : code_) {
    const CodeName name = pass_.name(code.original);
    const auto source = pass_.source(code.original);
    on_name(name, source);
    packed::StoredCode stored;
    stored.function_start = pass_.function_start(code.original, name);
    if (hash_of_name(name) == code.name_hash && hash_of_source(source, stored.function_start) == code.source_hash)
      continue;
    stored.renames = code.number;
    add_names(std::move(stored), name, source);
    flush_if_full();
  }
  follow_device();
  follow_catalog();
  if (!facts.to_ns) entries_ += kernel_changes_;
  flush(packed::ChunkEnd::chunk);

  add_packing(facts);
  packed::StoredCounts counts;
  for (const auto& [what, count] : input_.status().irregular) counts.irregular.push_back({what, count});
  ReadStatus status = input_.status();
  if (!status.complete && status.cut_reason.empty()) status.cut_reason = "it ends early";
  add(EntryKind::status, entries_, status, counts);
  add_clock(facts);
  flush(packed::ChunkEnd::file);
}

void PackedWriter::add_packing(const PackFacts& facts) {
  add(EntryKind::packing, entries_, packed::StoredFormat{std::string{input_.format_name()}}, facts);
}

void PackedWriter::add_stream_type(StreamKind kind, const StreamType& type) {
  if (stream_types_[static_cast<std::size_t>(kind)]) return;
  stream_types_.set(static_cast<std::size_t>(kind));
  StreamType stored = type;
  stored.kind = kind;  // Undeclared kinds share one type.
  add(EntryKind::stream_type, entries_, stored);
}

void PackedWriter::add_sample(const Record& record, const Sample& sample, const Stack& stack) {
  const Owner owner{pass_.machine().task_of(record).pid, machine_.task_of(record).pid};
  add_code(owner, sample.mode, sample.address);
  if (stack.unchecked_caller) add_code(owner, CpuMode::user, stack.unchecked_caller);
  frames_.clear();
  for (const StackFrame& frame : stack.frames) {
    add_code(owner, frame.mode, frame.instruction());
    packed::append_varint(frames_, value_of(frame.address));
    packed::append_varint(frames_, 2 * static_cast<unsigned>(frame.mode) + (frame.is_return ? 1 : 0));
  }
  methods_.clear();
  for (const UnwindMethod method : stack.methods) packed::append_varint(methods_, word(name_of(method)));

  packed::StoredStack stored;
  stored.had_copy = sample.user.has_value();
  stored.frames = frames_;
  stored.methods = methods_;
  if (stack.cut) stored.cut = word(describe(*stack.cut).name);
  stored.unchecked_caller = stack.unchecked_caller;
  stored.reaches_entry = stack.reaches_entry;
  if (stack.need.enough != 0) stored.size_enough = stack.need.enough;
  if (stack.need.too_small != 0) stored.size_too_small = stack.need.too_small;
  add_record(EntryKind::sample, record, sample, stored);
}

// The names are the pass's, which has seen every record. Whether they are new goes by what the reader will have seen.
void PackedWriter::add_code(const Owner& owner, CpuMode mode, std::optional<TargetAddress> address) {
  const auto [place, is_new] = code_.try_emplace(locate(machine_, owner.written, mode, address));
  if (code_.size() > packed::most_code_entries) throw too_much_code();
  WrittenCode& code = place->second;
  code.original = locate(pass_.machine(), owner.original, mode, address);
  const CodeName name = pass_.name(code.original);
  const auto name_hash = hash_of_name(name);
  if (!is_new && name_hash == code.name_hash) return;

  packed::StoredCode stored;
  if (is_new) {
    code.number = static_cast<std::uint32_t>(code_.size() - 1);
    stored.mode = mode;
    stored.address = address;
  } else {
    stored.renames = code.number;
  }
  const auto source = pass_.source(code.original);
  code.name_hash = name_hash;
  stored.function_start = pass_.function_start(code.original, name);
  code.source_hash = hash_of_source(source, stored.function_start);
  add_names(std::move(stored), name, source);
}

void PackedWriter::add_names(packed::StoredCode stored, const CodeName& name, const std::vector<SourceFrame>& source) {
  if (source.size() > packed::most_source_frames) throw too_much_code();
  stored.file = word_if(name.file);
  stored.symbol = word_if(name.symbol);
  stored.offset = name.offset;
  if (name.reason) stored.reason = word(describe(*name.reason).name);
  if (name.search != nullptr) {
    stored.searched = true;
    if (const auto path = pass_.portable_path(name); !path.empty()) stored.found_path = word(path);
    stored.unverified = name.search->unverified;
    stored.found_build_id = name.search->host_build_id;
  }
  for (const SourceFrame& frame : source) {
    stored.source.push_back({word(frame.function), word_if(frame.file), frame.line, frame.inlined});
  }
  add(EntryKind::code, entries_, stored);
}

void PackedWriter::add_clock(const PackFacts& facts) {
  const ClockLog& log = input_.clock_log();
  for (const ClockLog::Host& host : log.hosts) {
    for (std::span trips{host.trips}; !trips.empty();) {
      const auto part = trips.first(std::min(trips.size(), packed::most_list_items));
      add(EntryKind::clock, entries_, ClockLog::Host{host.clock, host.wall_offset_ns, {part.begin(), part.end()}});
      trips = trips.subspan(part.size());
    }
  }
  add(EntryKind::clock_span, entries_,
      ClockLog{{},
               std::max(log.first_ns, facts.from_ns.value_or(0)),
               std::min(log.last_ns, facts.to_ns.value_or(UINT64_MAX))});
}

void PackedWriter::follow_device() {
  const Device& device = input_.device();
  std::string entry;
  add(EntryKind::device, entry, packed::StoredByteOrder{device.byte_order == std::endian::big}, device);
  counters_ = device.counters.size();
  if (entry != device_) entries_ += device_ = std::move(entry);
}

void PackedWriter::follow_catalog() {
  EventCatalog* catalog = input_.catalog();
  if (catalog == nullptr || std::exchange(has_catalog_, true)) return;
  follow_device();
  const TargetAbi abi = catalog->abi();
  add(EntryKind::catalog, entries_,
      packed::StoredCatalog{abi.word_size, abi.byte_order == std::endian::big, catalog->page_size()});
  catalog->watch([this](const EventCatalog::Addition& text) { add(EntryKind::catalog_text, kernel_changes_, text); });
}

packed::Word PackedWriter::word(std::string_view text) {
  if (const auto found = words_.find(text); found != words_.end()) return found->second;
  word_bytes_ += text.size() + packed::word_overhead;
  if (word_bytes_ > packed::most_word_bytes) throw too_much_code();
  const std::string& kept = word_texts_.emplace_back(text);
  protozero::pbf_writer{entries_}.add_bytes(static_cast<protozero::pbf_tag_type>(EntryKind::word), kept);
  return words_.emplace(kept, static_cast<packed::Word>(words_.size())).first->second;
}

std::optional<packed::Word> PackedWriter::word_if(std::optional<std::string_view> text) {
  return text ? std::optional{word(*text)} : std::nullopt;
}

// Times are as good as random, and would cut short the repeats among the entries.
void PackedWriter::flush(packed::ChunkEnd end) {
  std::string times;
  if (!times_.empty())
    protozero::pbf_writer{times}.add_bytes(static_cast<protozero::pbf_tag_type>(EntryKind::times), times_);
  chunks_.write({times, entries_}, end);
  times_.clear();
  entries_.clear();
}

void PackedWriter::flush_if_full() {
  if (entries_.size() >= full_chunk_size) flush(packed::ChunkEnd::chunk);
}

}  // namespace sonde
