#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/abi/target.hpp"

namespace sonde {

// How many times the kernel's modules have changed since the recording began.
using ModuleEra = std::uint32_t;

// Where a module lies. From Linux 6.4 the range can reach over its neighbours, since the size in /proc/modules includes
// parts that lie elsewhere (kernel/module/procfs.c module_total_size).
struct ModuleMap {
  std::string name;  // Without brackets.
  TargetAddress start{};
  TargetAddress end{};
  Bytes build_id{};

  bool empty() const { return end <= start; }
  bool contains(TargetAddress address) const { return address >= start && address < end; }
  bool is_same_load(const ModuleMap& other) const {
    return start == other.start && name == other.name && build_id == other.build_id;
  }
  friend auto operator<=>(const ModuleMap&, const ModuleMap&) = default;
};

// Which module was loaded where, in each era.
class ModuleHistory {
 public:
  using Index = std::uint32_t;
  // One build of a module at one address, however often it was loaded there.
  struct Module {
    bool is_loaded_in(ModuleEra era) const;
    bool has_code_at(TargetAddress address) const { return address >= map.start && address < code_end; }

    ModuleMap map;             // Empty if only kallsyms tells of it.
    TargetAddress code_end{};  // The end of the page in which its last function starts.
    bool has_symbols = false;
    std::vector<ModuleEra> turns{};  // It was loaded at the first, unloaded at the second, and so on.
  };

  ModuleEra era() const { return era_; }
  void begin_era() { ++era_; }
  const Module& operator[](Index index) const { return modules_[index]; }

  // These change the present era. A module with the map and the `symbols_hash` of an earlier one is that one again.
  Index load(const ModuleMap& map, std::optional<std::size_t> symbols_hash = {});
  void unload(std::string_view name);
  void note_symbol(Index index, TargetAddress address, bool is_code);
  // Unloads the modules of earlier eras whose code a new one overlaps.
  void unload_overlapped();

  // Whether a symbol of the module stands in that era.
  bool holds(Index index, TargetAddress symbol, ModuleEra era) const;
  std::optional<Index> loaded(std::string_view name, ModuleEra era) const;
  // Whether a module of this name had a map, at any time.
  bool was_mapped(std::string_view name) const;
  // The modules whose code lay, at some time, where that of another did.
  std::vector<Index> rivals() const;

 private:
  ModuleEra era_ = 0;
  std::vector<Module> modules_;
  std::map<std::string, Index, std::less<>> loaded_;
  std::map<std::string, std::vector<Index>, std::less<>> by_name_;
  std::map<std::pair<ModuleMap, std::size_t>, Index> by_content_;
};

}  // namespace sonde
