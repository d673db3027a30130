#pragma once

#include <map>

#include "host/decode/perf/attr.hpp"
#include "host/formats/input.hpp"
#include "host/formats/perf_data/build_ids.hpp"

namespace sonde {

// The sections that follow the records, by their bit in the header.
enum class PerfFeature : std::uint8_t {
  tracing_data = 1,
  build_ids = 2,
  hostname = 3,
  release = 4,
  version = 5,
  arch = 6,
  cpus = 7,
  counter_names = 12,
  caches = 20,
  sample_times = 21,
  directory = 24,
  clock_data = 29,
  last_of_perf = 31,
  first_of_simpleperf = 128,
  meta_info = 129,
  last_of_simpleperf = 134,
};

// All that a perf.data says besides its events. File mode keeps it in sections, pipe mode in records among the events.
class PerfDescription {
 public:
  PerfDescription(std::endian order, Device& device, KernelSymbols& symbols, std::unique_ptr<EventCatalog>& catalog,
                  ReadStatus& status);

  void add_attr(ByteView attr, ByteView ids);
  void add_event_type(ByteView entry);
  // False for a feature that need not be read. Counts an unknown one.
  bool wants_feature(std::uint64_t id);
  void add_feature(std::uint64_t id, ByteView data);
  // Takes a record of any type that is not the kernel's.
  void add_record(const PerfRecord& record);
  void note_kernel_address(std::uint64_t address);

  // Brings the device's counters up to date.
  void name_counters();

  std::endian byte_order() const { return order_; }
  ReadStatus& status() { return status_; }

  PerfAttrTable attrs;
  PerfBuildIds build_ids;
  // What simpleperf dropped after reading it from the kernel. It tells only totals.
  std::uint64_t samples_dropped = 0;
  std::uint64_t others_dropped = 0;

 private:
  using CounterKind = std::pair<std::uint32_t, std::uint64_t>;  // Type and config.

  void read_tracing_data(ByteView data);
  void read_build_ids(Cursor& in);
  void read_counter_names(Cursor& in);
  void read_meta_info(std::string_view text);
  void read_simpleperf_counters(std::string_view lines);
  void read_simpleperf_losses(std::string_view totals);
  void read_event_ids(Cursor& in);
  void set_arch(std::string_view arch);
  void name_by_id(std::uint64_t id, std::string_view name);
  void name_by_kind(CounterKind kind, std::string_view name);

  std::endian order_;
  Device& device_;
  KernelSymbols& symbols_;
  std::unique_ptr<EventCatalog>& catalog_;
  ReadStatus& status_;

  // A name may come before its counter.
  std::map<std::uint64_t, std::string> names_by_id_;
  std::map<std::uint32_t, std::string> names_by_index_;
  std::map<CounterKind, std::string> names_by_kind_;
  bool names_changed_ = false;
};

}  // namespace sonde
