#pragma once

#include <set>

#include "daemon/sources/line_reader.hpp"
#include "daemon/sources/proc/build_ids.hpp"

namespace sonde {

// One line of /proc/PID/maps, without its build ID.
std::optional<wire::Mapping> parse_maps_line(std::string_view line);

// Synthesizes the names and maps of all that is running. Start it only once the live records are on: each
// process is stamped just before it is read, so whatever the scan misses arrives as a later record.
class ProcScan {
 public:
  enum class Maps : bool { code, all };  // Memory samples need those of data too.
  explicit ProcScan(BuildIds& build_ids, Maps maps = Maps::code) : build_ids_{build_ids}, wanted_{maps} {}

  // A bounded part of the work, which may be empty. Nothing when the scan is over.
  std::optional<wire::Scan> next();

 private:
  bool begin_next_process();
  std::size_t read_threads();
  std::size_t read_maps();

  BuildIds& build_ids_;
  Maps wanted_;
  int passes_ = 0;
  std::set<std::int32_t> listed_;
  std::vector<std::int32_t> pids_left_;

  // The process being read.
  wire::Process process_;
  std::vector<std::int32_t> threads_;
  std::size_t threads_named_ = 0;
  std::size_t maps_thread_ = 0;
  std::optional<LineReader> maps_;
  bool maps_seen_ = false;
};

}  // namespace sonde
