#pragma once

#include "common/abi/perf_record.hpp"
#include "daemon/sources/proc/jit_maps.hpp"
#include "daemon/sources/proc/stamped_files.hpp"

namespace sonde {

// Follows the code that no build ID names, files without one and a JIT compiler's, and which processes are sampled:
// only theirs is read.
class CodeWatch {
 public:
  explicit CodeWatch(SourceContext& context);

  // `map` is executable, and has the ID that BuildIds gave it.
  void note_map(std::int32_t pid, const wire::Mapping& map, std::uint64_t time_ns);
  // Any task record but a map's.
  void note_task(const PerfRecord& record, std::uint64_t time_ns);
  void note_samples(ByteView records);
  void end_round(bool is_last);
  void add_to(Metadata& metadata);

 private:
  wire::Compressor& compressor_;
  std::shared_ptr<StampedFiles> files_;
  std::shared_ptr<JitMaps> jit_maps_;
  // In this round and the one before, since a sample may be drained ahead of its process's maps. Both are in order.
  std::vector<std::int32_t> sampled_;
  std::vector<std::int32_t> sampled_before_;
};

}  // namespace sonde
