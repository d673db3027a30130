#include "host/formats/perf_data/reader.hpp"

#include <linux/perf_event.h>

#include <algorithm>

#include "host/formats/perf_data/header.hpp"
#include "host/formats/perf_data/queue.hpp"

namespace sonde {
namespace {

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

class PerfData final : public Input {
 public:
  PerfData(std::unique_ptr<ByteSource> source, const PerfDataStart& start)
      : source_{start.is_pipe() ? std::move(source) : seekable(std::move(source))},
        description_{start.byte_order, device_, kernel_symbols_, catalog_, status_},
        range_{read_perf_data_header(*source_, start, description_)},
        records_{*source_, range_} {
    if (!description_.build_ids.empty()) observe_all_maps();
    description_.name_counters();
  }

  std::string_view format_name() const override { return "perf.data"; }

  const Record* next() override {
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

  bool has_branch_stacks() const {
    return std::ranges::any_of(description_.attrs.attrs(), [](const PerfAttr& attr) {
      return (attr.layout.sample_type & PERF_SAMPLE_BRANCH_STACK) != 0;
    });
  }

 private:
  // The first map of a path must already know whether a later one shows another file.
  void observe_all_maps() {
    PerfDataRecords records{*source_, range_};
    while (const auto record = records.next()) {
      const PerfAttr* attr = record->type == PERF_RECORD_MMAP2 ? description_.attrs.attr_of(*record) : nullptr;
      Record decoded;
      if (attr == nullptr || decode_perf_record(*record, attr->layout, decoded) != PerfDecoded::ok) continue;
      forget_made_up_fields(decoded, decoded.time_ns == 0);
      description_.build_ids.observe(std::get<MapAdded>(decoded.body));
    }
  }

  void read_record() {
    const auto record = records_.next();
    if (!record) return finish();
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
    if (records_.was_cut()) description_.mark_cut("it ends inside a record");
    if (description_.attrs.attrs().empty()) description_.mark_cut("it ends before its first counter");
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
  return std::make_unique<PerfData>(std::move(source), start);
}

bool has_branch_stacks(const Input& input) {
  const auto* perf_data = dynamic_cast<const PerfData*>(&input);
  return perf_data != nullptr && perf_data->has_branch_stacks();
}

}  // namespace sonde
