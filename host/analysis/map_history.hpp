#pragma once

#include <string>
#include <vector>

#include "host/analysis/loss_tally.hpp"
#include "host/formats/input.hpp"
#include "host/model/file_table.hpp"

namespace sonde {

// What a map record said.
struct MapFacts {
  TargetAddress start{};
  TargetAddress end{};
  std::uint64_t offset = 0;
  MapName name;
  std::optional<std::uint32_t> major;
  std::optional<std::uint32_t> minor;
  std::optional<std::uint64_t> inode;
  std::optional<std::uint64_t> generation;
  std::string build_id;  // In hex; empty if unknown.
  bool executable = true;
  bool synthesized = false;
  friend auto operator<=>(const MapFacts&, const MapFacts&) = default;
};

struct SeenMap {
  MapFacts facts;
  std::uint64_t time_ns = 0;
  std::optional<std::int32_t> pid;  // Nothing for the kernel's.
  std::optional<std::string> comm;
  std::uint32_t file = 0;  // From 1, and equal exactly for the same mapped file.
  bool inherited = false;  // By the fork at `time_ns`. The range is what the parent had left of it then.
};

struct MapHistory {
  std::vector<SeenMap> maps;  // In time order, without exact duplicates.
  LossTally losses;
};

// Every map that the recording saw or, with `id`, those of the process that has this process or thread ID.
MapHistory map_history(Input& input, std::optional<std::int32_t> id);

}  // namespace sonde
