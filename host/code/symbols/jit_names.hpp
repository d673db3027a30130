#pragma once

#include <deque>
#include <map>

#include "common/abi/jit_map.hpp"
#include "host/code/symbols/code_name.hpp"

namespace sonde {

// The symbols of one /tmp/perf-PID.map. A compiler reuses its memory, so a line ends all earlier ones that it overlaps.
class JitTable {
 public:
  // Passes over what is malformed.
  void add(std::string_view lines);
  // The name lasts as long as the table.
  std::optional<JitSymbol> find(std::uint64_t address) const;

 private:
  std::deque<std::string> texts_;
  std::map<std::uint64_t, JitSymbol> symbols_;  // By their ends. None overlap.
};

// Names the code that processes made as they ran, from the maps in the recording or else from those on the host.
class JitNames {
 public:
  // Keeps the reference.
  JitNames(std::vector<std::string> sysroots, const Device& device);

  // Nothing if no map covers it. `memory` is the name of its mapping.
  std::optional<CodeName> name(const JitAddress& code, std::string_view memory);

 private:
  struct Process {
    JitTable recorded;
    std::size_t pieces_seen = 0;
    bool has_recorded = false;
  };
  struct HostMap {
    JitTable table;
    FoundFile found;
  };

  const HostMap& host_map_of(std::int32_t pid);

  std::vector<std::string> sysroots_;
  const Device& device_;
  std::map<std::pair<std::int32_t, std::uint64_t>, Process> processes_;
  std::map<std::int32_t, HostMap> host_maps_;
};

}  // namespace sonde
