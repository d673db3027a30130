#include "host/model/module_history.hpp"

#include <algorithm>

namespace sonde {
namespace {

TargetAddress end_of_page(TargetAddress address) { return TargetAddress{(value_of(address) | 4095) + 1}; }

bool code_overlaps(const ModuleHistory::Module& a, const ModuleHistory::Module& b) {
  return a.has_code_at(b.map.start) || b.has_code_at(a.map.start);
}

}  // namespace

bool ModuleHistory::Module::is_loaded_in(ModuleEra era) const {
  return (std::ranges::upper_bound(turns, era) - turns.begin()) % 2 != 0;
}

ModuleHistory::Index ModuleHistory::load(const ModuleMap& map, std::optional<std::size_t> symbols_hash) {
  unload(map.name);
  auto index = static_cast<Index>(modules_.size());
  if (symbols_hash) index = by_content_.try_emplace({map, *symbols_hash}, index).first->second;
  if (index == modules_.size()) {
    modules_.push_back({map, std::min(map.end, end_of_page(map.start))});
    by_name_[map.name].push_back(index);
  }
  modules_[index].turns.push_back(era_);
  return loaded_[map.name] = index;
}

void ModuleHistory::unload(std::string_view name) {
  const auto found = loaded_.find(name);
  if (found == loaded_.end()) return;
  modules_[found->second].turns.push_back(era_);
  loaded_.erase(found);
}

void ModuleHistory::note_symbol(Index index, TargetAddress address, bool is_code) {
  Module& module = modules_[index];
  module.has_symbols = true;
  if (!is_code || !module.map.contains(address)) return;
  module.code_end = std::max(module.code_end, std::min(module.map.end, end_of_page(address)));
}

void ModuleHistory::unload_overlapped() {
  std::vector<Index> fresh;
  std::vector<Index> older;
  for (const auto& [name, index] : loaded_) (modules_[index].turns.back() == era_ ? fresh : older).push_back(index);
  for (const Index old : older) {
    const auto overlaps = [&](Index index) { return code_overlaps(modules_[old], modules_[index]); };
    if (std::ranges::any_of(fresh, overlaps)) unload(modules_[old].map.name);
  }
}

// BPF programs are listed as one module without a map. Nothing tells when one goes, until a module takes its place.
bool ModuleHistory::holds(Index index, TargetAddress symbol, ModuleEra era) const {
  const Module& module = modules_[index];
  if (!module.is_loaded_in(era)) return false;
  return !module.map.empty() || era == 0 || std::ranges::none_of(modules_, [&](const Module& later) {
    return later.has_code_at(symbol) && later.turns.front() > module.turns.front() && later.turns.front() <= era;
  });
}

std::optional<ModuleHistory::Index> ModuleHistory::loaded(std::string_view name, ModuleEra era) const {
  if (era == era_) {
    const auto found = loaded_.find(name);
    return found != loaded_.end() ? std::optional{found->second} : std::nullopt;
  }
  const auto named = by_name_.find(name);
  if (named == by_name_.end()) return std::nullopt;
  const auto found =
      std::ranges::find_if(named->second, [&](Index index) { return modules_[index].is_loaded_in(era); });
  return found != named->second.end() ? std::optional{*found} : std::nullopt;
}

bool ModuleHistory::was_mapped(std::string_view name) const {
  const auto named = by_name_.find(name);
  return named != by_name_.end() &&
         std::ranges::any_of(named->second, [&](Index index) { return !modules_[index].map.empty(); });
}

std::vector<ModuleHistory::Index> ModuleHistory::rivals() const {
  std::vector<Index> found;
  for (Index index = 0; era_ != 0 && index < modules_.size(); ++index) {
    const Module& module = modules_[index];
    const auto is_rival = [&](const Module& other) {
      return code_overlaps(module, other) && !module.map.is_same_load(other.map);
    };
    if (std::ranges::any_of(modules_, is_rival)) found.push_back(index);
  }
  return found;
}

}  // namespace sonde
