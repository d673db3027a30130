#include "host/formats/perf_data/description.hpp"

#include <linux/perf_event.h>

#include <algorithm>
#include <array>

#include "common/base/text.hpp"
#include "host/formats/perf_data/records.hpp"
#include "host/formats/trace_dat/tracing_data.hpp"

namespace sonde {
namespace {

constexpr std::size_t longest_counter_name = 1024;

template <class Key>
void keep_counter_name(std::map<Key, std::string>& names, const Key& key, std::string_view name) {
  if (!name.empty() && names.size() < PerfAttrTable::most_attrs) names[key] = name.substr(0, longest_counter_name);
}

constexpr std::uint64_t number_of(PerfFeature feature) { return static_cast<std::uint64_t>(feature); }

std::string_view feature_text(Cursor& in) { return text_before_nul(in.take(in.u32())); }

// "armv8l" is left out: it is what either kind of kernel may tell a 32-bit program.
std::optional<WordSize> word_size_of_arch(std::string_view arch) {
  constexpr auto narrow = std::to_array<std::string_view>(
      {"i386", "i486", "i586", "i686", "ppc", "s390", "mips", "riscv32", "sparc", "parisc", "arc", "csky", "xtensa"});
  if (arch.find("64") != std::string_view::npos || arch == "s390x" || arch == "alpha") return WordSize::bits64;
  const bool is_old_arm = arch.starts_with("armv") && !arch.starts_with("armv8");
  if (is_old_arm || std::ranges::find(narrow, arch) != narrow.end()) return WordSize::bits32;
  return std::nullopt;
}

// That of the nearest cache that holds data: the largest, if the cores differ. Firmware that does not know gives 0.
std::optional<std::uint32_t> data_line_size(Cursor& in) {
  if (in.u32() != 1) return std::nullopt;  // The version.
  std::optional<std::uint32_t> found;
  std::uint32_t found_level = UINT32_MAX;
  for (auto count = in.u32(); count > 0 && in.ok(); --count) {
    const auto level = in.u32();
    const auto size = in.u32();
    in.take(8);  // Sets and ways.
    const auto type = feature_text(in);
    feature_text(in);  // Its capacity.
    feature_text(in);  // Its CPUs.
    if (type == "Instruction" || !std::has_single_bit(size) || level > found_level) continue;
    if (level < found_level || size > found) found = size;
    found_level = level;
  }
  return in.ok() ? found : std::nullopt;
}

}  // namespace

PerfDescription::PerfDescription(std::endian order, Device& device, KernelSymbols& symbols,
                                 std::unique_ptr<EventCatalog>& catalog, ReadStatus& status)
    : order_{order}, device_{device}, symbols_{symbols}, catalog_{catalog}, status_{status} {
  device_.byte_order = order;
  status_.complete = true;
}

void PerfDescription::add_attr(ByteView attr, ByteView ids) {
  const auto parsed = parse_perf_attr(attr, order_);
  if (!parsed || !attrs.add(*parsed)) {
    ++status_.irregular["damaged or excess counters"];
    return;
  }
  if (device_.clock.empty()) device_.clock = clock_name(*parsed);
  for (Cursor in{ids, order_}; in.rest().size() >= 8;) {
    if (!attrs.add_id(in.u64(), attrs.attrs().size() - 1)) ++status_.irregular["damaged or excess counter IDs"];
  }
  names_changed_ = true;
}

// Old perf named counters by their config alone, which is unique only among tracepoints.
void PerfDescription::add_event_type(ByteView entry) {
  Cursor in{entry, order_};
  const auto config = in.u64();
  name_by_kind({PERF_TYPE_TRACEPOINT, config}, text_before_nul(in.rest()));
}

void PerfDescription::add_record(const PerfRecord& record) {
  constexpr std::uint64_t update_of_name = 2;
  Cursor in{record.body, order_};
  switch (record.type) {
    case perf_type::attr: {
      Cursor sizes{record.body, order_};
      sizes.u32();
      const auto size = sizes.u32();
      const auto attr = in.take(size != 0 ? size : PerfAttr::first_size);
      return add_attr(attr, in.rest());
    }
    case perf_type::event_type:
      return add_event_type(record.body);
    case perf_type::tracing_data:
    case perf_type::simpleperf_tracing_data:
      in.u32();
      if (!as_text(in.rest()).starts_with(tracing_data_magic)) in.u32();  // Newer perf pads the size to 64 bits.
      return read_tracing_data(in.rest());
    case perf_type::build_id:
      if (!build_ids.add(record)) ++status_.irregular["damaged or excess build IDs"];
      break;
    case perf_type::event_update:
      if (in.u64() == update_of_name) {
        const auto id = in.u64();
        name_by_id(id, text_before_nul(in.rest()));
      }
      break;
    case perf_type::feature:
      // The features end with an empty one, numbered after the last that the writer knew.
      if (const auto id = in.u64(); !in.rest().empty() && wants_feature(id)) add_feature(id, in.rest());
      break;
    case perf_type::auxtrace:
      ++status_.irregular["blocks of hardware trace, which sonde does not decode"];
      break;
    case perf_type::simpleperf_kernel_symbols:
      symbols_.add(text_before_nul(in.take(in.u32())));
      break;
    case perf_type::simpleperf_event_id:
      read_event_ids(in);
      break;
    default:
      if (!perf_type::is_known(record.type)) ++status_.irregular["records of unknown type"];
  }
  if (!in.ok()) ++status_.irregular["damaged records"];
}

// simpleperf opens more counters as threads and CPUs appear.
void PerfDescription::read_event_ids(Cursor& in) {
  for (auto count = in.u64(); count > 0 && in.ok(); --count) {
    const auto index = in.u64();
    const auto id = in.u64();
    if (in.ok() && !attrs.add_id(id, index)) ++status_.irregular["damaged or excess counter IDs"];
  }
}

void PerfDescription::read_tracing_data(ByteView data) {
  // Formats that were handed out must stay in place.
  if (catalog_) {
    ++status_.irregular["repeated sets of event formats"];
    return;
  }
  const auto source = memory_source({data.begin(), data.end()});
  SourceCursor in{*source, 0, order_};
  const auto preamble = read_tracing_preamble(in);
  if (preamble && preamble->byte_order == order_) {
    TracingData tracing{*preamble, symbols_, status_};
    tracing.read_all(in);
    catalog_ = std::move(tracing.catalog);
    if (tracing.abi) {
      device_.word_size = tracing.abi->word_size;
      device_.page_size = preamble->page_size;
    }
  }
  if (!catalog_ || !in.ok()) ++status_.irregular["damaged sets of event formats"];
  if (!catalog_) return;
  for (const EventFormat* format : catalog_->formats()) {
    name_by_kind({PERF_TYPE_TRACEPOINT, format->id}, format->system + ":" + format->name);
  }
}

void PerfDescription::read_counter_names(Cursor& in) {
  const auto count = in.u32();
  const auto attr_size = in.u32();
  for (std::uint32_t index = 0; index < count && in.ok(); ++index) {
    in.take(attr_size);
    const std::uint64_t ids = in.u32();
    const auto name = text_before_nul(in.take(in.u32()));
    const auto first_id = Cursor{in.take(8 * ids), order_}.u64();
    if (!in.ok()) break;
    if (ids > 0) name_by_id(first_id, name);
    if (ids == 0) keep_counter_name(names_by_index_, index, name);
    names_changed_ = true;
  }
}

void PerfDescription::name_by_id(std::uint64_t id, std::string_view name) {
  keep_counter_name(names_by_id_, id, name);
  names_changed_ = true;
}

void PerfDescription::name_by_kind(CounterKind kind, std::string_view name) {
  keep_counter_name(names_by_kind_, kind, name);
  names_changed_ = true;
}

void PerfDescription::name_counters() {
  if (!names_changed_) return;
  names_changed_ = false;
  device_.counter_codes.clear();
  for (const PerfAttr& attr : attrs.attrs()) device_.counter_codes.push_back({attr.type, attr.config});
  auto& names = device_.counters;
  names.clear();
  for (const PerfAttr& attr : attrs.attrs()) {
    auto of_kind = names_by_kind_.find({attr.type, attr.config});
    // simpleperf lists a trace unit with config 0, and then sets its options there.
    if (of_kind == names_by_kind_.end() && attr.type >= PERF_TYPE_MAX) of_kind = names_by_kind_.find({attr.type, 0});
    names.push_back(generic_counter_name(attr).value_or(of_kind != names_by_kind_.end() ? of_kind->second : ""));
  }
  for (const auto& [index, name] : names_by_index_) {
    if (index < names.size()) names[index] = name;
  }
  for (const auto& [id, name] : names_by_id_) {
    if (const auto index = attrs.index_of(id)) names[*index] = name;
  }
}

bool PerfDescription::wants_feature(std::uint64_t id) {
  using Feature = PerfFeature;
  if (id >= number_of(Feature::tracing_data) && id <= number_of(Feature::cpus)) return true;
  for (const auto wanted :
       {Feature::counter_names, Feature::caches, Feature::directory, Feature::clock_data, Feature::meta_info}) {
    if (id == number_of(wanted)) return true;
  }
  const bool is_simpleperfs =
      id >= number_of(Feature::first_of_simpleperf) && id <= number_of(Feature::last_of_simpleperf);
  if (id > number_of(Feature::last_of_perf) && !is_simpleperfs) ++status_.irregular["header features of unknown type"];
  return false;
}

void PerfDescription::add_feature(std::uint64_t id, ByteView data) {
  Cursor in{data, order_};
  switch (static_cast<PerfFeature>(id)) {
    case PerfFeature::tracing_data:
      return read_tracing_data(data);
    case PerfFeature::build_ids:
      read_build_ids(in);
      break;
    case PerfFeature::hostname:
      device_.hostname = feature_text(in);
      break;
    case PerfFeature::release:
      device_.kernel_release = feature_text(in);
      break;
    case PerfFeature::version:
      device_.recorder = trim(std::string{"perf "}.append(feature_text(in)));
      break;
    case PerfFeature::arch:
      set_arch(feature_text(in));
      break;
    case PerfFeature::cpus:
      // Those present, which bounds the CPU numbers; the count of those online follows.
      if (const auto count = in.u32(); count > 0 && count <= most_kernel_cpus) device_.cpus = count;
      break;
    case PerfFeature::counter_names:
      read_counter_names(in);
      break;
    case PerfFeature::caches:
      device_.cache_line_size = data_line_size(in);
      break;
    case PerfFeature::directory:
      return status_.mark_cut("it was made with --threads, and its samples are in the data.N files beside it");
    case PerfFeature::clock_data: {
      const auto version = in.u32();
      in.u32();
      const auto wall_ns = in.u64();
      const auto clock_ns = in.u64();
      if (in.ok() && version == 1) device_.wall_offset_ns = static_cast<std::int64_t>(wall_ns - clock_ns);
      break;
    }
    case PerfFeature::meta_info:
      return read_meta_info(as_text(data));
    default:
      break;
  }
  if (!in.ok()) ++status_.irregular["damaged header features"];
}

// `uname -m` follows the recorder's personality, so what the kernel itself shows comes first.
void PerfDescription::set_arch(std::string_view arch) {
  device_.arch = arch;
  if (!device_.word_size) device_.word_size = word_size_of_arch(arch);
}

void PerfDescription::note_kernel_address(std::uint64_t address) {
  if (address > UINT32_MAX && !catalog_) device_.word_size = WordSize::bits64;
}

void PerfDescription::read_build_ids(Cursor& in) {
  auto entries = in.rest();
  while (const auto entry = take_perf_record(entries, order_)) {
    if (!build_ids.add(*entry)) ++status_.irregular["damaged or excess build IDs"];
  }
  if (!entries.empty()) ++status_.irregular["damaged header features"];
}

// simpleperf's keys and values, each ended by a NUL.
void PerfDescription::read_meta_info(std::string_view text) {
  while (!text.empty()) {
    const auto key = take_until(text, '\0');
    const auto value = take_until(text, '\0');
    if (key == "simpleperf_version") device_.recorder = std::string{"simpleperf "}.append(value);
    if (key == "kernel_version" && device_.kernel_release.empty()) device_.kernel_release = value;
    if (key == "event_type_info") read_simpleperf_counters(value);
    if (key == "record_stat") read_simpleperf_losses(value);
  }
}

// Lines of "NAME,TYPE,CONFIG".
void PerfDescription::read_simpleperf_counters(std::string_view lines) {
  while (!lines.empty()) {
    auto line = take_until(lines, '\n');
    const auto name = take_until(line, ',');
    const auto type = parse_number<std::uint32_t>(take_until(line, ','));
    const auto config = parse_number<std::uint64_t>(line);
    if (type && config) name_by_kind({*type, *config}, name);
  }
}

// "NAME=COUNT,...". The kernel's losses are listed too, but have their own records.
void PerfDescription::read_simpleperf_losses(std::string_view totals) {
  while (!totals.empty()) {
    auto total = take_until(totals, ',');
    const auto name = take_until(total, '=');
    const auto count = parse_number<std::uint64_t>(total).value_or(0);
    if (name == "userspace_lost_samples") samples_dropped = count;
    if (name == "userspace_lost_non_samples") others_dropped = count;
  }
}

}  // namespace sonde
