#include "host/formats/perf_data/reader.hpp"

#include <linux/perf_event.h>

#include <algorithm>

#include "common/base/error.hpp"
#include "host/formats/perf_data/description.hpp"
#include "host/formats/perf_data/queue.hpp"
#include "host/formats/perf_data/records.hpp"

namespace sonde {
namespace {

constexpr std::uint64_t perf_header_without_features = 72;
constexpr std::uint64_t perf_header_with_features = 104;
constexpr std::uint64_t largest_perf_struct = 4096;  // The kernel's limit for an attr.
constexpr std::uint64_t perf_section_size = 16;

struct PerfSection {
  explicit PerfSection(SourceCursor& in) : offset{in.u64()}, size{in.u64()} {}
  bool fits(const ByteSource& source) const {
    const auto end = source.size().value_or(0);
    return offset <= end && size <= end - offset;
  }
  // Nothing if it does not fit the file or `limit`.
  std::optional<std::string> read(ByteSource& source, std::uint64_t limit) const {
    if (!fits(source) || size > limit) return std::nullopt;
    return SourceCursor{source, offset, std::endian::little}.text(size);
  }

  std::uint64_t offset;
  std::uint64_t size;
};

SetupError damaged_perf_header(const ByteSource& source) {
  return {"the header of " + source.name() + " is cut or damaged", "copy the perf.data again, or record it again"};
}

void read_perf_attrs(ByteSource& source, PerfSection table, std::uint64_t entry_size, PerfDescription& description) {
  if (entry_size < PerfAttr::first_size + perf_section_size || entry_size > largest_perf_struct + perf_section_size) {
    throw damaged_perf_header(source);
  }
  SourceCursor in{source, table.offset, description.byte_order()};
  std::uint64_t room_for_ids = 8 * PerfAttrTable::most_ids;
  for (auto count = std::min<std::uint64_t>(table.size / entry_size, PerfAttrTable::most_attrs); count > 0; --count) {
    const auto attr = in.text(entry_size - perf_section_size);
    const auto ids = PerfSection{in}.read(source, room_for_ids);
    if (!in.ok()) break;
    if (ids) room_for_ids -= ids->size();
    if (!ids) ++description.status().irregular["damaged or excess counter IDs"];
    description.add_attr(as_bytes(attr), ids ? as_bytes(*ids) : ByteView{});
  }
  const auto read = description.attrs.attrs().size();
  if (read == 0) throw damaged_perf_header(source);
  if (read < table.size / entry_size) ++description.status().irregular["damaged or excess counters"];
}

void read_perf_event_types(ByteSource& source, PerfSection table, PerfDescription& description) {
  constexpr std::size_t entry_size = 72;
  const auto entries = table.read(source, entry_size * PerfAttrTable::most_attrs).value_or("");
  for (auto rest = as_bytes(entries); rest.size() >= entry_size; rest = rest.subspan(entry_size)) {
    description.add_event_type(rest.first(entry_size));
  }
}

// The bitmap is an array of the recorder's longs, whose size the file does not tell and which matters on big-endian.
// The first 32 features are the common ones, so they show which half of the first 64 bits is the low one.
std::vector<std::uint64_t> read_perf_feature_bitmap(SourceCursor& in, std::endian order) {
  std::array<std::uint32_t, 8> words{};
  for (auto& word : words) word = in.u32();
  const bool halves_swapped = order == std::endian::big && std::popcount(words[1]) >= std::popcount(words[0]);
  std::vector<std::uint64_t> features;
  for (std::size_t bit = 0; bit < 32 * words.size(); ++bit) {
    if (((words[(bit / 32) ^ (halves_swapped ? 1U : 0U)] >> (bit % 32)) & 1U) != 0) features.push_back(bit);
  }
  return features;
}

void read_perf_features(ByteSource& source, std::uint64_t table_offset, const std::vector<std::uint64_t>& features,
                        PerfDescription& description) {
  SourceCursor in{source, table_offset, description.byte_order()};
  for (const auto id : features) {
    const PerfSection section{in};
    if (!in.ok() || !section.fits(source)) {
      description.status().mark_cut("it ends inside the description that follows its records");
    } else if (description.wants_feature(id)) {
      const auto data = section.read(source, PerfFramer::largest_record);
      if (data) description.add_feature(id, as_bytes(*data));
      if (!data) ++description.status().irregular["damaged header features"];
    }
  }
}

// What the first 16 bytes tell.
struct PerfDataStart {
  static constexpr std::uint64_t pipe_header_size = 16;

  bool is_pipe() const { return header_size == pipe_header_size; }

  std::endian byte_order = std::endian::little;
  std::uint64_t header_size = 0;
};

// Throws if the header is of no use, as read_perf_data_header() does.
// Version 1's magic is the same in both byte orders, so the header's size decides.
PerfDataStart read_perf_data_start(ByteSource& source) {
  std::array<std::uint8_t, PerfDataStart::pipe_header_size> bytes{};
  if (source.read(0, bytes) != bytes.size()) throw damaged_perf_header(source);
  for (const auto order : {std::endian::little, std::endian::big}) {
    const PerfDataStart start{order, load<std::uint64_t>(&bytes[8], order)};
    const bool is_file = start.header_size >= perf_header_without_features && start.header_size <= largest_perf_struct;
    if (start.is_pipe() || is_file) return start;
  }
  throw damaged_perf_header(source);
}

// Reads the sections that describe the recording. Unless it is in pipe mode, `source` must be seekable.
PerfDataRange read_perf_data_header(ByteSource& source, const PerfDataStart& start, PerfDescription& description) {
  if (start.is_pipe()) return {start.byte_order, start.header_size, std::nullopt};
  SourceCursor in{source, PerfDataStart::pipe_header_size, start.byte_order};
  const auto attr_entry_size = in.u64();
  const PerfSection attrs{in};
  const PerfSection data{in};
  const PerfSection event_types{in};
  std::vector<std::uint64_t> features;
  if (start.header_size >= perf_header_with_features) features = read_perf_feature_bitmap(in, start.byte_order);
  if (!in.ok()) throw damaged_perf_header(source);
  read_perf_attrs(source, attrs, attr_entry_size, description);
  read_perf_event_types(source, event_types, description);

  // The size is filled in, and the features are written, only when the recorder ends well.
  if (data.size != 0 && data.fits(source)) {
    read_perf_features(source, data.offset + data.size, features, description);
    return {start.byte_order, data.offset, data.size};
  }
  description.status().mark_cut(data.size == 0 ? "its recorder did not finish it" : "it ends before its last record");
  return {start.byte_order, std::min(data.offset, source.size().value_or(0)), std::nullopt};
}

bool has_perf_time(const PerfRecord& record, const PerfLayout& layout) {
  return (layout.sample_type & PERF_SAMPLE_TIME) != 0 && (record.type == PERF_RECORD_SAMPLE || layout.sample_id_all);
}

// Since Linux 6.1 perf ends by reading each counter's total of lost records, and writes it as LOST_SAMPLES with a
// trailer that has only the ID (tools/perf/builtin-record.c record__read_lost_samples).
bool is_total_of_losses(const PerfRecord& record, const PerfLayout& layout, const Record& decoded) {
  if (record.type != PERF_RECORD_LOST_SAMPLES || (layout.read_format & PERF_FORMAT_LOST) == 0) return false;
  if (has_perf_time(record, layout)) return decoded.time_ns == 0;
  Cursor in{record.body, layout.byte_order};
  in.u64();
  return (layout.sample_type & PERF_SAMPLE_TID) == 0 || in.u64() == 0;
}

// A record that the recorder made up has zeros or, from old perf, leftover memory where /proc told it nothing.
void forget_made_up_fields(Record& record, bool synthesized) {
  if (synthesized) record.cpu.reset();
  if (auto* fork = std::get_if<ThreadForked>(&record.body)) fork->synthesized = fork->synthesized || synthesized;
  auto* map = std::get_if<MapAdded>(&record.body);
  if (map == nullptr) return;
  map->synthesized = synthesized;
  if (synthesized) map->generation.reset();
  // simpleperf leaves out even the inode.
  if (map->inode == 0U && map->path.starts_with('/') && !map->path.starts_with("//")) {
    map->major = map->minor = std::nullopt;
    map->inode = map->generation = std::nullopt;
  }
  // perf appends the name of the symbol whose address it put in the offset.
  if (!map->kernel || !map->path.starts_with(perf_kernel_path)) return;
  map->anchor = map->path.substr(perf_kernel_path.size());
  map->path = perf_kernel_path;
}

class PerfDataInput final : public Input {
 public:
  PerfDataInput(std::unique_ptr<ByteSource> source, const PerfDataStart& start)
      : source_{start.is_pipe() ? std::move(source) : seekable(std::move(source))},
        description_{start.byte_order, device_, kernel_symbols_, catalog_, status_},
        range_{read_perf_data_header(*source_, start, description_)},
        records_{*source_, range_} {
    if (!description_.build_ids.empty()) foresight_ = Foresight::needed;
    description_.name_counters();
  }

  std::string_view format_name() const override { return "perf.data"; }

  const Record* next() override {
    if (foresight_ == Foresight::needed) observe_all_maps();
    while (!(current_ = queue_.pop()) && !ended_) read_record();
    description_.name_counters();
    if (!current_) return nullptr;

    if (const auto* held = std::get_if<HeldPerfRecord>(&current_->item)) {
      static_cast<void>(decode_perf_record({held->type, held->misc, held->body}, *held->layout, record_));
      forget_made_up_fields(record_, held->synthesized);
    } else {
      record_ = {};
      record_.body = std::get<Loss>(current_->item);
    }
    if (auto* map = std::get_if<MapAdded>(&record_.body)) {
      description_.build_ids.attach(*map, device_.word_size, status_);
      check_guess();
    }
    if (auto* sample = std::get_if<Sample>(&record_.body); sample && description_.attrs.has_switch_records()) {
      const auto counter = sample->counter;
      sample->leaves_cpu = samples_every_switch(description_.attrs.attrs()[counter], device_.counters[counter]);
    }
    // What has no time of its own takes effect now, and so is never late.
    record_.time_ns = current_->time_ns != 0 ? current_->time_ns : given_ns_;
    if (record_.time_ns < given_ns_) ++status_.irregular["records that came late, and are out of time order"];
    given_ns_ = std::max(given_ns_, record_.time_ns);
    return &record_;
  }

  void guess_build_ids() {
    if (foresight_ == Foresight::needed) foresight_ = Foresight::guessed;
  }

  bool has_branch_stacks() const {
    return std::ranges::any_of(description_.attrs.attrs(), [](const PerfAttr& attr) {
      return (attr.layout.sample_type & PERF_SAMPLE_BRANCH_STACK) != 0;
    });
  }

 private:
  enum class Foresight : std::uint8_t { needed, guessed, done };

  // The first map of a path must already know whether a later one shows another file.
  void observe_all_maps() {
    foresight_ = Foresight::done;
    PerfDataRecords records{*source_, range_};
    while (const auto record = records.next()) {
      if (record->type == PERF_RECORD_MMAP2) observe_map(*record);
    }
  }

  void observe_map(const PerfRecord& record) {
    const PerfAttr* attr = description_.attrs.attr_of(record);
    Record decoded;
    if (attr == nullptr || decode_perf_record(record, attr->layout, decoded) != PerfDecoded::ok) return;
    forget_made_up_fields(decoded, decoded.time_ns == 0);
    description_.build_ids.observe(std::get<MapAdded>(decoded.body));
  }

  void check_guess() const {
    if (foresight_ == Foresight::guessed && description_.build_ids.has_seen_conflict()) throw WrongBuildIdGuess{};
  }

  void read_record() {
    const auto record = records_.next();
    if (!record) return finish();
    if (foresight_ == Foresight::guessed) {
      if (record->type == PERF_RECORD_MMAP2) observe_map(*record);
      check_guess();
    }
    if (record->type == perf_type::damage) return note_damage("damaged stretches of records", std::nullopt);
    if (perf_type::is_kernel(record->type)) return add_kernel_record(*record);
    if (record->type == perf_type::finished_init) kernel_has_written_ = true;
    if (record->type == perf_type::finished_round) return queue_.finish_round();
    description_.add_record(*record);
  }

  void add_kernel_record(const PerfRecord& record) {
    const PerfAttr* attr = description_.attrs.attr_of(record);
    if (attr == nullptr) return note_damage("records of an unknown counter", 1);
    const PerfLayout& layout = attr->layout;
    Record decoded;
    const auto result = decode_perf_record(record, layout, decoded);
    if (result == PerfDecoded::damaged) return note_damage("damaged records", 1);
    if (result == PerfDecoded::unused || is_set_aside(record, layout, decoded)) return;

    const bool timed = has_perf_time(record, layout);
    const bool synthesized = is_synthesized(decoded, timed);
    if (const auto* map = std::get_if<MapAdded>(&decoded.body); map != nullptr && map->kernel) {
      description_.note_kernel_address(std::max(value_of(map->start), map->offset));
    }
    HeldPerfRecord held{record.type, record.misc, synthesized, &layout, {record.body.begin(), record.body.end()}};
    // FORK and EXIT always have a time, but it cannot order them among samples that have none.
    const bool has_own_time = decoded.time_ns != 0 && (layout.sample_type & PERF_SAMPLE_TIME) != 0;
    if (has_own_time || synthesized) return queue_.push(std::move(held), decoded.time_ns);
    queue_.push_untimed(std::move(held));
  }

  // Keeps account of the losses, and picks out the records that must not be passed on as they are.
  bool is_set_aside(const PerfRecord& record, const PerfLayout& layout, const Record& decoded) {
    constexpr std::uint16_t misc_filtered_by_bpf = 1 << 15;
    const auto* loss = std::get_if<Loss>(&decoded.body);
    const auto add_count_to = [&](std::uint64_t& sum) { sum += std::min(loss->count.value_or(0), UINT64_MAX - sum); };
    if (record.type == PERF_RECORD_LOST) add_count_to(lost_in_records_);
    if (record.type == PERF_RECORD_LOST_SAMPLES && (record.misc & misc_filtered_by_bpf) != 0) {
      add_count_to(status_.irregular["samples that the recording's own filter left out"]);
      return true;
    }
    if (is_total_of_losses(record, layout, decoded)) {
      add_count_to(lost_in_totals_);
      return true;
    }
    // It would hide the host's kernel, whose addresses are the same.
    const bool is_guest_kernel = std::holds_alternative<MapAdded>(decoded.body) &&
                                 (record.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_GUEST_KERNEL;
    if (is_guest_kernel) ++status_.irregular["maps of a virtual machine's kernel"];
    return is_guest_kernel;
  }

  // The recorder gives its own records time 0. Where there are no times, it wrote those before the kernel's first.
  bool is_synthesized(const Record& decoded, bool timed) {
    const auto* named = std::get_if<ThreadNamed>(&decoded.body);
    const bool describes_task = std::holds_alternative<MapAdded>(decoded.body) ||
                                std::holds_alternative<ThreadForked>(decoded.body) ||
                                (named != nullptr && !named->by_exec);
    const bool synthesized = describes_task && decoded.time_ns == 0 && (timed || !kernel_has_written_);
    kernel_has_written_ = kernel_has_written_ || !synthesized;
    return synthesized;
  }

  void note_damage(const char* what, std::optional<std::uint64_t> count) {
    ++status_.irregular[what];
    queue_.push_untimed(Loss{StreamKind::records, LossCause::damage, std::nullopt, count});
  }

  void finish() {
    ended_ = true;
    if (records_.was_cut()) status_.mark_cut("it ends inside a record");
    if (description_.attrs.attrs().empty()) status_.mark_cut("it ends before its first counter");
    const auto add_total = [&](StreamKind source, std::uint64_t count) {
      if (count > 0) queue_.push(Loss{source, LossCause::ring_full, std::nullopt, count}, queue_.latest_ns());
    };
    // The kernel writes LOST only with the next record that fits, so a ring's last loss is in the totals alone.
    add_total(StreamKind::records, lost_in_totals_ - std::min(lost_in_totals_, lost_in_records_));
    add_total(StreamKind::samples, description_.samples_dropped);
    add_total(StreamKind::tasks, description_.others_dropped);
    if (description_.samples_dropped > 0 || description_.others_dropped > 0) {
      status_.notices.emplace_back("the losses at the end are totals for simpleperf's own buffer, not the kernel's");
    }
    queue_.finish();
  }

  std::unique_ptr<ByteSource> source_;
  PerfDescription description_;
  PerfDataRange range_;
  PerfDataRecords records_;
  Foresight foresight_ = Foresight::done;
  PerfDataQueue queue_;
  std::optional<PerfDataQueue::Entry> current_;
  Record record_;
  std::uint64_t given_ns_ = 0;
  std::uint64_t lost_in_records_ = 0;
  std::uint64_t lost_in_totals_ = 0;
  bool kernel_has_written_ = false;
  bool ended_ = false;
};

}  // namespace

bool has_perf_data_magic(std::string_view start) {
  return start.starts_with("PERFILE2") || start.starts_with("2ELIFREP") || start.starts_with("PERFFILE");
}

std::unique_ptr<Input> open_perf_data(std::unique_ptr<ByteSource> source) {
  const auto start = read_perf_data_start(*source);
  return std::make_unique<PerfDataInput>(std::move(source), start);
}

void guess_build_ids(Input& input) {
  if (auto* perf_data = dynamic_cast<PerfDataInput*>(&input)) perf_data->guess_build_ids();
}

bool has_branch_stacks(const Input& input) {
  const auto* perf_data = dynamic_cast<const PerfDataInput*>(&input);
  return perf_data != nullptr && perf_data->has_branch_stacks();
}

}  // namespace sonde
