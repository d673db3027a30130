#include "host/formats/perf_data/description.hpp"

#include <linux/perf_event.h>

#include "host/formats/perf_data/framer.hpp"
#include "host/formats/trace_dat/tracing_data.hpp"

namespace sonde {
namespace {

constexpr std::size_t longest_counter_name = 1024;

template <class Key>
void keep_counter_name(std::map<Key, std::string>& names, const Key& key, std::string_view name) {
  if (!name.empty() && names.size() < PerfAttrTable::most_attrs) names[key] = name.substr(0, longest_counter_name);
}

}  // namespace

PerfDescription::PerfDescription(std::endian order, Device& device, KernelSymbols& symbols,
                                 std::unique_ptr<EventCatalog>& catalog, ReadStatus& status)
    : order_{order}, device_{device}, symbols_{symbols}, catalog_{catalog}, status_{status} {
  device_.byte_order = order;
  status_.complete = true;
}

void PerfDescription::mark_cut(std::string_view reason) {
  if (status_.complete) status_.cut_reason = reason;
  status_.complete = false;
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

}  // namespace sonde
