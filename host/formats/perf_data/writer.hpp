#pragma once

#include "host/formats/export/export_file.hpp"
#include "host/formats/export/target_bytes.hpp"
#include "host/model/device.hpp"
#include "host/model/record.hpp"

namespace sonde {

// One perf_event_attr of an exported file: a counter, or a kind of trace event.
struct PerfSource {
  std::uint64_t id = 0;
  std::string name;
  CounterCode code{};
  std::uint64_t fields = 0;         // PERF_SAMPLE_* bits, beyond common_sample_fields().
  std::uint64_t register_mask = 0;  // The same in all its samples.
  std::uint32_t stack_size = 0;     // Of its largest copy.
  bool every_event = false;         // Its period is 1.
  bool switch_records = false;
};

std::uint64_t common_sample_fields();
// The optional ones that it takes to hold the sample.
std::uint64_t sample_fields_of(const Sample& sample);

// Writes the records of a perf.data (include/uapi/linux/perf_event.h). Each call is false if the record is too long.
class PerfRecordWriter {
 public:
  static constexpr std::uint64_t side_id = 1;  // The source of all records but samples.
  static constexpr std::size_t longest_build_id = 20;

  PerfRecordWriter(ExportFile& out, std::endian order) : out_{out}, body_{order}, header_{order} {}

  bool write(const Record& record, const Sample& sample, const PerfSource& source);
  bool write(const Record& record, const MapAdded& map);
  bool write(const Record& record, const ThreadNamed& named);
  bool write(const Record& record, const ThreadForked& forked);
  bool write(const Record& record, const ThreadExited&);
  bool write(const Record& record, const ThreadResumed&);
  bool write(const Record& record, const Loss& loss);
  void write_module_gone(const Record& record, TargetAddress start);
  // After the last record.
  void write_total_of_losses();

 private:
  TargetBytes& add_task(const Record& record);
  void add_user_state(const UserState& user);
  bool end_side_record(std::uint32_t type, unsigned misc, const Record& record);
  bool end_record(std::uint32_t type, unsigned misc);

  ExportFile& out_;
  TargetBytes body_;
  TargetBytes header_;
  std::uint64_t round_start_ = 0;
  std::uint64_t lost_ = 0;
};

}  // namespace sonde
