#pragma once

#include <deque>
#include <string>
#include <unordered_map>

#include "host/decode/perf/record_decoder.hpp"

namespace sonde {

// What a reader needs of a perf_event_attr.
struct PerfAttr {
  static constexpr std::size_t first_size = 64;  // Later versions only append.

  std::uint32_t type = 0;
  std::uint64_t config = 0;
  PerfLayout layout;
  bool exclude_user = false;
  bool exclude_kernel = false;
  bool exclude_hypervisor = false;
  bool exclude_host = false;
  bool exclude_guest = false;
  bool switch_records = false;
  std::uint8_t precision = 0;
  std::optional<std::int32_t> clock_id;  // Absent for perf's own clock.
};

// `bytes` is an attr of any version. Nothing if it is shorter than the first.
std::optional<PerfAttr> parse_perf_attr(ByteView bytes, std::endian order);

// The name that perf gives a counter that its file leaves unnamed: "cycles:u", "LLC-load-misses", "raw 0x1cd".
// Nothing where the numbers mean something only on the recorder, as for a tracepoint.
std::optional<std::string> generic_counter_name(const PerfAttr& attr);

// Whether the counter takes a sample each time that a thread is switched out. `name` identifies a tracepoint.
bool samples_every_switch(const PerfAttr& attr, std::string_view name);

// As ftrace calls the same clock.
std::string clock_name(const PerfAttr& attr);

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
