#pragma once

#include <concepts>

#include "host/formats/input.hpp"

// The entries of a packed recording: each message's fields by their protobuf numbers, once for both directions. A
// released number never changes its meaning. docs/format.md is the reference.
namespace sonde::packed {

enum class EntryKind : std::uint32_t {
  // Records. Each takes the chunk's next time, as do the numbers that are free up to `last_record`.
  event = 1,
  sample = 2,
  loss = 3,
  map = 4,
  scan = 5,
  name = 6,
  fork = 7,
  exit = 8,
  resume = 9,
  data = 10,
  last_record = 31,

  times = 32,
  packing = 33,
  device = 34,
  catalog = 35,
  catalog_text = 36,
  kernel_symbols = 37,
  stream_type = 38,
  word = 39,
  code = 40,
  status = 41,
  clock = 42,
  clock_span = 43,
};

// Text that many entries share, by the order of its `word` entry. Enumerators that may gain members are stored so too.
using Word = std::uint32_t;
constexpr std::size_t most_word_bytes = std::size_t{1} << 30;
constexpr std::size_t word_overhead = 64;  // What each counts for, beside its text.
constexpr std::size_t most_code_entries = std::size_t{1} << 24;
constexpr std::size_t most_source_frames = 1024;
constexpr std::size_t most_list_items = std::size_t{1} << 17;
constexpr std::size_t most_chosen_ids = 2;  // A process, and a thread of it.
// The kernel's longest call chain, and the unwinder's.
constexpr std::size_t most_stored_frames = 8192 + 1024 + 1;

struct StoredFormat {
  std::string name;
};

struct StoredCatalog {
  WordSize word_size{};
  bool big_endian = false;
  std::uint32_t page_size = 0;
};

// What a sample has in place of its registers and its copy of the stack.
struct StoredStack {
  bool had_copy = false;
  std::string_view frames;   // Varints: for each frame its address, then twice its mode, plus 1 for a return address.
  std::string_view methods;  // Varints: words.
  std::optional<Word> cut;
  std::optional<TargetAddress> unchecked_caller;
  bool reaches_entry = false;
  std::optional<std::uint32_t> size_enough;  // As in StackNeed.
  std::optional<std::uint32_t> size_too_small;
};

struct StoredData {
  StreamKind stream{};
  ByteView bytes;
};

struct StoredSource {
  Word function = 0;
  std::optional<Word> file;
  std::optional<std::uint32_t> line;
  bool inlined = false;
};

// The names of an address in the next sample's process or, with `renames`, new names for an earlier such entry.
struct StoredCode {
  std::optional<std::uint32_t> renames;
  CpuMode mode = CpuMode::unknown;
  std::optional<TargetAddress> address;
  std::optional<Word> file;
  std::optional<Word> symbol;
  std::uint64_t offset = 0;
  std::optional<Word> reason;
  bool searched = false;  // A file was looked for, which the next three describe.
  bool unverified = false;
  Bytes found_build_id;
  std::optional<Word> found_path;  // As Pass::portable_path() gives it.
  std::vector<StoredSource> source;
  std::optional<std::uint64_t> function_start;
};

struct StoredCount {
  std::string what;
  std::uint64_t count = 0;
};

struct StoredCounts {
  std::vector<StoredCount> irregular;
};

struct StoredByteOrder {
  bool big_endian = false;
};

template <class Given, class Wanted>
concept Is = std::same_as<std::remove_const_t<Given>, Wanted>;

// Each calls `field` with every number and its member. An entry of several parts has the numbers of them all.

void for_fields(auto& field, Is<Record> auto& record) {
  field(1, record.cpu);
  field(2, record.pid);
  field(3, record.tid);
}

void for_fields(auto& field, Is<TraceEvent> auto& event) {
  field(4, event.buffer);
  field(5, event.payload);
}

void for_fields(auto& field, Is<Sample> auto& sample) {
  field(4, sample.counter);
  field(5, sample.mode);
  field(6, sample.period);
  field(7, sample.leaves_cpu);
  field(8, sample.tracepoint);
  field(9, sample.memory.address);
  field(10, sample.memory.source);
  field(11, sample.memory.weight);
  field(12, sample.address);
  field(13, sample.call_chain);
}

void for_fields(auto& field, Is<StoredStack> auto& stack) {
  field(14, stack.frames);
  field(15, stack.methods);
  field(16, stack.cut);
  field(17, stack.unchecked_caller);
  field(18, stack.reaches_entry);
  field(19, stack.had_copy);
  field(20, stack.size_enough);
  field(21, stack.size_too_small);
}

void for_fields(auto& field, Is<Loss> auto& loss) {
  field(4, loss.source);
  field(5, loss.cause);
  field(6, loss.since_ns);
  field(7, loss.count);
}

void for_fields(auto& field, Is<MapAdded> auto& map) {
  field(4, map.start);
  field(5, map.end);
  field(6, map.offset);
  field(7, map.path);
  field(8, map.major);
  field(9, map.minor);
  field(10, map.inode);
  field(11, map.generation);
  field(12, map.build_id);
  field(13, map.executable);
  field(14, map.kernel);
  field(15, map.synthesized);
  field(16, map.shared);
  field(17, map.anchor);
}

void for_fields(auto& field, Is<ThreadNamed> auto& named) {
  field(4, named.name);
  field(5, named.by_exec);
}

void for_fields(auto& field, Is<ThreadForked> auto& forked) {
  field(4, forked.parent_pid);
  field(5, forked.parent_tid);
  field(6, forked.synthesized);
}

void for_fields(auto& field, Is<StoredData> auto& data) {
  field(4, data.stream);
  field(5, data.bytes);
}

void for_fields(auto& field, Is<StoredFormat> auto& format) { field(1, format.name); }

void for_fields(auto& field, Is<PackFacts::Thread> auto& thread) {
  field(1, thread.tid);
  field(2, thread.name);
  field(3, thread.priority);
  field(4, thread.status);
  field(5, thread.cpu);
  field(6, thread.sleep_state);
}

void for_fields(auto& field, Is<PackFacts::CpuLevel> auto& level) {
  field(1, level.cpu);
  field(2, level.is_frequency);
  field(3, level.value);
}

void for_fields(auto& field, Is<PackFacts> auto& facts) {
  field(2, facts.from_ns);
  field(3, facts.to_ns);
  field(4, facts.ids);
  field(5, facts.last_switch_ns);
  field(6, facts.threads_at_start);
  field(7, facts.levels_at_start);
  field(8, facts.first_switch_ns);
  field(9, facts.last_event_ns);
  field(10, facts.has_wake_ups);
  field(11, facts.is_filtered);
  field(12, facts.partly_seen);
}

void for_fields(auto& field, Is<StreamType> auto& type) {
  field(1, type.kind);
  field(2, type.name);
  field(3, type.unit);
  field(4, type.units);
  field(5, type.encoding);
  field(6, type.priority);
}

void for_fields(auto& field, Is<CounterCode> auto& code) {
  field(1, code.type);
  field(2, code.config);
}

void for_fields(auto& field, Is<StoredByteOrder> auto& order) { field(1, order.big_endian); }

// Without the images and the lines of JIT compilers, which only naming needs.
void for_fields(auto& field, Is<Device> auto& device) {
  field(2, device.arch);
  field(3, device.word_size);
  field(4, device.page_size);
  field(5, device.cpus);
  field(6, device.cache_line_size);
  field(7, device.hostname);
  field(8, device.kernel_release);
  field(9, device.recorder);
  field(10, device.clock);
  field(11, device.wall_offset_ns);
  field(12, device.buffers);
  field(13, device.counters);
  field(14, device.counter_codes);
  field(15, device.masks_stacks);
  field(16, device.hides_recorder);
  field(17, device.streams);
}

void for_fields(auto& field, Is<StoredCatalog> auto& catalog) {
  field(1, catalog.word_size);
  field(2, catalog.big_endian);
  field(3, catalog.page_size);
}

void for_fields(auto& field, Is<EventCatalog::Addition> auto& addition) {
  field(1, addition.kind);
  field(2, addition.system);
  field(3, addition.text);
}

void for_fields(auto& field, Is<ModuleMap> auto& map) {
  field(1, map.name);
  field(2, map.start);
  field(3, map.end);
  field(4, map.build_id);
}

void for_fields(auto& field, Is<KernelSymbols::Change> auto& change) {
  field(1, change.kind);
  field(2, change.kallsyms);
  field(3, change.maps);
}

void for_fields(auto& field, Is<StoredSource> auto& source) {
  field(1, source.function);
  field(2, source.file);
  field(3, source.line);
  field(4, source.inlined);
}

void for_fields(auto& field, Is<StoredCode> auto& code) {
  field(1, code.renames);
  field(2, code.mode);
  field(3, code.address);
  field(4, code.file);
  field(5, code.symbol);
  field(6, code.offset);
  field(7, code.reason);
  field(8, code.searched);
  field(9, code.unverified);
  field(10, code.found_build_id);
  field(11, code.source);
  field(12, code.function_start);
  field(13, code.found_path);
}

void for_fields(auto& field, Is<SnapshotFacts> auto& snapshot) {
  field(1, snapshot.cause);
  field(2, snapshot.cause_ns);
  field(3, snapshot.from_ns);
  field(4, snapshot.until_ns);
  field(5, snapshot.skipped_before);
  field(6, snapshot.skipped_during);
}

void for_fields(auto& field, Is<ReadStatus> auto& status) {
  field(1, status.complete);
  field(2, status.cut_reason);
  field(3, status.damaged);
  field(4, status.notices);
  field(5, status.snapshot);
}

void for_fields(auto& field, Is<StoredCount> auto& count) {
  field(1, count.what);
  field(2, count.count);
}

void for_fields(auto& field, Is<StoredCounts> auto& counts) { field(6, counts.irregular); }

void for_fields(auto& field, Is<ClockTrip> auto& trip) {
  field(1, trip.asked_ns);
  field(2, trip.heard_ns);
  field(3, trip.answered_ns);
  field(4, trip.returned_ns);
}

void for_fields(auto& field, Is<ClockLog::Host> auto& host) {
  field(1, host.clock);
  field(2, host.wall_offset_ns);
  field(3, host.trips);
}

void for_fields(auto& field, Is<ClockLog> auto& log) {
  field(1, log.first_ns);
  field(2, log.last_ns);
}

}  // namespace sonde::packed
