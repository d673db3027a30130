#pragma once

#include <string>
#include <vector>

#include "host/pass/pass.hpp"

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

// Collects every map that the recording saw or, with `id`, those of the process that has this process or thread ID.
// Which process a thread's ID stands for may show only at the end, so all are collected and the choice made then.
class MapCollector final : public Observer {
 public:
  MapCollector(Pass& pass, std::optional<std::int32_t> id) : pass_{pass}, id_{id} { pass.attach(*this); }

  void on_record(const Record& record) override;
  void on_map(const Record& record, const MapAdded& map) override;
  MapHistory finish();

 private:
  // One process, from its fork to the reuse of its pid.
  struct ProcessLife {
    std::optional<std::int32_t> pid;
    std::uint64_t forked_ns = 0;
    std::optional<std::string> comm_at_fork;
    AddressSpace inherited;
    bool has_wanted_id = false;
  };

  struct MapInLife {
    SeenMap seen;
    FileId file{};
    std::size_t life = 0;
  };

  void begin_life(const Task& task, std::uint64_t time_ns);
  std::size_t life_of(std::optional<std::int32_t> pid);
  void add_inherited_maps();

  Pass& pass_;
  std::optional<std::int32_t> id_;
  std::vector<MapInLife> maps_;  // Indexed by Mapping::origin.
  std::vector<ProcessLife> lives_;
  std::map<std::optional<std::int32_t>, std::size_t> current_lives_;
};

// The same, in a pass of its own.
MapHistory map_history(Input& input, std::optional<std::int32_t> id);

}  // namespace sonde
