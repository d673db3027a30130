#include "host/decode/perf/attr.hpp"

#include <linux/perf_event.h>

#include "common/pmu/known_events.hpp"
#include "common/pmu/spec.hpp"

namespace sonde {
namespace {

// Places among the attr's bit-fields, in the order of their declaration.
enum class AttrFlag : std::uint8_t {
  exclude_user = 4,
  exclude_kernel = 5,
  exclude_hv = 6,
  freq = 10,
  precise_ip = 15,
  sample_id_all = 18,
  exclude_host = 19,
  exclude_guest = 20,
  use_clockid = 25,
  context_switch = 26,
};

// A big-endian compiler allots bit-fields from the top, but keeps the bits within each in their usual order.
std::uint8_t attr_field(std::uint64_t flags, std::endian order, AttrFlag flag, unsigned width = 1) {
  const auto place = static_cast<unsigned>(flag);
  return static_cast<std::uint8_t>((flags >> (order == std::endian::big ? 64 - place - width : place)) &
                                   ((1U << width) - 1));
}

std::optional<std::string> plain_counter_name(const PerfAttr& attr) {
  if (attr.type == PERF_TYPE_RAW) return "raw " + hex_term(attr.config);
  // The upper half chooses one PMU of a hybrid CPU.
  const auto config = attr.type == PERF_TYPE_SOFTWARE ? attr.config : attr.config & UINT32_MAX;
  static const auto events = generic_events();
  for (const auto& event : events) {
    if (event.type == attr.type && event.config == config) return event.name;
  }
  return std::nullopt;
}

// The letters that would ask perf for this attr.
std::string counter_modifiers(const PerfAttr& attr) {
  std::string letters;
  const bool some_levels = attr.exclude_kernel || attr.exclude_user || attr.exclude_hypervisor;
  if (some_levels && !attr.exclude_kernel) letters += 'k';
  if (some_levels && !attr.exclude_user) letters += 'u';
  if (some_levels && !attr.exclude_hypervisor) letters += 'h';
  letters.append(attr.precision, 'p');
  // perf takes a bare name to leave guests out, and one with any of the letters above to count them.
  const bool is_bare = !some_levels && attr.precision == 0;
  if (attr.exclude_host || attr.exclude_guest != is_bare) {
    if (!attr.exclude_host) letters += 'H';
    if (!attr.exclude_guest) letters += 'G';
  }
  return letters;
}

// The attrs of one file may differ in layout, but all keep the ID in the same place.
std::optional<std::uint64_t> counter_id_in(const PerfRecord& record, const PerfLayout& layout) {
  const auto bytes_for = [&](std::uint64_t fields) {
    return 8 * static_cast<std::size_t>(std::popcount(layout.sample_type & fields));
  };
  const bool at_edge = bytes_for(PERF_SAMPLE_IDENTIFIER) != 0;
  if (!at_edge && bytes_for(PERF_SAMPLE_ID) == 0) return std::nullopt;
  Cursor in{record.body, layout.byte_order};
  if (record.type == PERF_RECORD_SAMPLE) {
    in.take(at_edge ? 0 : bytes_for(PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR));
  } else {
    const auto from_end = 8 + (at_edge ? 0 : bytes_for(PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
    if (!layout.sample_id_all || from_end > record.body.size()) return std::nullopt;
    in.take(record.body.size() - from_end);
  }
  const auto id = in.u64();
  return in.ok() ? std::optional{id} : std::nullopt;
}

}  // namespace

std::optional<PerfAttr> parse_perf_attr(ByteView bytes, std::endian order) {
  constexpr std::size_t flags_to_branch_type = 24;
  if (bytes.size() < PerfAttr::first_size) return std::nullopt;
  Cursor in{bytes, order};
  PerfAttr attr;
  attr.type = in.u32();
  in.u32();
  attr.config = in.u64();
  const auto period_or_frequency = in.u64();
  attr.layout.byte_order = order;
  attr.layout.sample_type = in.u64();
  attr.layout.read_format = in.u64();
  attr.layout.tracepoint = attr.type == PERF_TYPE_TRACEPOINT;

  const auto flags = in.u64();
  const auto is_set = [&](AttrFlag flag) { return attr_field(flags, order, flag) != 0; };
  attr.layout.sample_id_all = is_set(AttrFlag::sample_id_all);
  if (!is_set(AttrFlag::freq) && period_or_frequency != 0) attr.layout.fixed_period = period_or_frequency;
  attr.exclude_user = is_set(AttrFlag::exclude_user);
  attr.exclude_kernel = is_set(AttrFlag::exclude_kernel);
  attr.exclude_hypervisor = is_set(AttrFlag::exclude_hv);
  attr.exclude_host = is_set(AttrFlag::exclude_host);
  attr.exclude_guest = is_set(AttrFlag::exclude_guest);
  attr.precision = attr_field(flags, order, AttrFlag::precise_ip, 2);
  attr.switch_records = is_set(AttrFlag::context_switch);

  in.take(flags_to_branch_type);
  attr.layout.branch_sample_type = in.u64();
  attr.layout.user_registers = in.u64();
  in.u32();
  if (const auto clock_id = in.i32(); in.ok() && is_set(AttrFlag::use_clockid)) attr.clock_id = clock_id;
  return attr;
}

std::optional<std::string> generic_counter_name(const PerfAttr& attr) {
  auto name = plain_counter_name(attr);
  if (const auto letters = counter_modifiers(attr); name && !letters.empty()) name->append(":").append(letters);
  return name;
}

bool samples_every_switch(const PerfAttr& attr, std::string_view name) {
  if (attr.layout.fixed_period != 1U) return false;
  if (attr.type == PERF_TYPE_SOFTWARE) return attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES;
  // perf keeps what the user typed after the name, such as "/call-graph=dwarf/".
  constexpr std::string_view tracepoint = "sched:sched_switch";
  return attr.type == PERF_TYPE_TRACEPOINT && name.substr(0, name.find_first_of("/:", tracepoint.size())) == tracepoint;
}

std::string clock_name(const PerfAttr& attr) {
  if (!attr.clock_id) return "perf";
  switch (*attr.clock_id) {
    case 0:
      return "realtime";
    case 1:
      return "mono";
    case 4:
      return "mono_raw";
    case 7:
      return "boot";
    case 11:
      return "tai";
    default:
      return "clock " + std::to_string(*attr.clock_id);
  }
}

bool PerfAttrTable::add(PerfAttr attr) {
  if (attrs_.size() == most_attrs) return false;
  attr.layout.counter = static_cast<std::uint32_t>(attrs_.size());
  attrs_.push_back(attr);
  switch_records_ = switch_records_ || attr.switch_records;
  return true;
}

bool PerfAttrTable::add_id(std::uint64_t id, std::uint64_t index) {
  if (index >= attrs_.size() || by_id_.size() == most_ids) return false;
  by_id_[id] = static_cast<std::uint32_t>(index);
  return true;
}

std::optional<std::uint32_t> PerfAttrTable::index_of(std::uint64_t id) const {
  const auto found = by_id_.find(id);
  return found != by_id_.end() ? std::optional{found->second} : std::nullopt;
}

const PerfAttr* PerfAttrTable::attr_of(const PerfRecord& record) const {
  if (attrs_.empty()) return nullptr;
  const PerfAttr& first = attrs_.front();
  if (attrs_.size() == 1) return &first;
  const auto id = counter_id_in(record, first.layout);
  if (const auto index = id ? index_of(*id) : std::nullopt) return &attrs_[*index];
  // The task records that perf makes up have ID 0 and the first attr's layout.
  return record.type == PERF_RECORD_SAMPLE ? nullptr : &first;
}

}  // namespace sonde
