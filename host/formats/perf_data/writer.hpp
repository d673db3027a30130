#pragma once

#include <deque>
#include <map>

#include "host/formats/export/export.hpp"
#include "host/formats/export/file.hpp"
#include "host/model/device.hpp"
#include "host/model/record.hpp"

// Lays records out as a perf.data.
namespace sonde {

// One perf_event_attr of an exported file: a counter, or a kind of trace event.
struct WrittenAttr {
  std::uint64_t id = 0;
  std::string name;
  CounterCode code{};
  std::uint64_t fields = 0;         // PERF_SAMPLE_* bits, beyond those that every sample has.
  std::uint64_t register_mask = 0;  // The same in all its samples.
  std::uint32_t stack_size = 0;     // Of its largest copy.
  bool every_event = false;         // Its period is 1.
  bool switch_records = false;
};

// The optional fields that it takes to hold the sample.
std::uint64_t sample_fields_of(const Sample& sample);

// Writes the records of a perf.data (include/uapi/linux/perf_event.h). Each call is false if the record is too long.
class PerfRecordWriter {
 public:
  static constexpr std::uint64_t side_id = 1;  // The attr of all records but samples.
  static constexpr std::size_t longest_build_id = 20;

  PerfRecordWriter(ExportFile& out, std::endian order) : out_{out}, body_{order}, header_{order} {}

  bool write(const Record& record, const Sample& sample, const WrittenAttr& attr);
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

// All of a perf.data but its records, and what the device tells.
struct PerfFileFacts {
  struct BuildId {
    Bytes bytes;  // Empty if the path named several builds.
    bool kernel = false;
  };

  std::deque<WrittenAttr> attrs;
  std::map<std::string, BuildId> build_ids;  // By path.
  std::optional<TargetBytes> tracing_data;
  std::uint32_t cpus = 1;
  std::uint64_t first_sample_ns = UINT64_MAX;
  std::uint64_t last_sample_ns = 0;
};

// Writes to the job's path, as in tools/perf/Documentation/perf.data-file-format.txt.
void write_perf_data_file(const ExportJob& job, const PerfFileFacts& facts, ExportFile& records);

}  // namespace sonde
