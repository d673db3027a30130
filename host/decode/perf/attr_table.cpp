#include "host/decode/perf/attr_table.hpp"

#include <linux/perf_event.h>

namespace sonde {
namespace {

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
