#pragma once

#include <deque>
#include <unordered_map>

#include "host/decode/perf/attr.hpp"

namespace sonde {

// The counters of a perf.data, and which of them wrote a record.
class PerfAttrTable {
 public:
  static constexpr std::size_t most_attrs = 1 << 16;
  static constexpr std::size_t most_ids = 1 << 22;

  // These give false at a limit. An attr's index becomes its layout's counter.
  bool add(PerfAttr attr);
  bool add_id(std::uint64_t id, std::uint64_t index);

  const std::deque<PerfAttr>& attrs() const { return attrs_; }
  bool has_switch_records() const { return switch_records_; }
  std::optional<std::uint32_t> index_of(std::uint64_t id) const;

  // Null if there is no attr yet, or for a sample that names none of several. Attrs stay in place.
  const PerfAttr* attr_of(const PerfRecord& record) const;

 private:
  std::deque<PerfAttr> attrs_;
  std::unordered_map<std::uint64_t, std::uint32_t> by_id_;
  bool switch_records_ = false;
};

}  // namespace sonde
