#include "host/decode/perf/attr.hpp"

#include <linux/perf_event.h>

#include "common/pmu/generic_events.hpp"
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

}  // namespace sonde
