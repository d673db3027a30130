#pragma once

#include <map>
#include <string>

#include "common/abi/perf_record.hpp"
#include "host/formats/input.hpp"

namespace sonde {

// perf lists build IDs by path, and reads them after the recording. So an ID is withheld from a path that is seen to
// have named two files: nothing tells whose it is.
class PerfBuildIds {
 public:
  static constexpr std::size_t most_paths = 1 << 18;

  // Takes a BUILD_ID record, or an entry of the feature, which has the same layout. False if damaged or too many.
  bool add(const PerfRecord& record);
  bool empty() const { return paths_.empty(); }

  // Notes which file the map's path named.
  void observe(const MapAdded& map);
  // Whether the maps of any path have shown two files.
  bool has_seen_conflict() const { return has_seen_conflict_; }
  // Gives the map its path's ID, unless it has its own. The view lasts until the next add().
  void attach(MapAdded& map, std::optional<WordSize> word_size, ReadStatus& status);

 private:
  struct Path {
    Bytes build_id;
    std::optional<std::uint64_t> inode;
    std::optional<std::uint64_t> generation;
    bool ambiguous = false;
  };
  std::map<std::string, Path, std::less<>> paths_;
  bool has_seen_conflict_ = false;
};

constexpr std::string_view perf_kernel_path = "[kernel.kallsyms]";

}  // namespace sonde
