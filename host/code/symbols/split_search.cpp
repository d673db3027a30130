#include "host/code/symbols/split_search.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace sonde {

const SplitUnit* SplitSearch::find(Dwarf_Die& skeleton) {
  const auto known = units_.try_emplace(skeleton.cu);
  Wanted wanted{skeleton, known.first->second, {}};
  const char* name = known.second ? split_file_name(skeleton) : nullptr;
  if (name != nullptr && !search(wanted, name)) {
    missing_[unit_id(skeleton)] = wanted.refusal.empty() ? std::string{name} + " was not found" : wanted.refusal;
  }
  return wanted.unit ? &*wanted.unit : nullptr;
}

std::optional<std::string> SplitSearch::shortfall() const {
  if (missing_.empty()) return std::nullopt;
  return fmt::format(
      "no lines, inlined functions or types for {} of its split units: {}{}; give --sysroot DIR with the .dwo files or "
      "the .dwp of that build",
      missing_.size(), missing_.size() > 1 ? "for one, " : "", missing_.begin()->second);
}

bool SplitSearch::search(Wanted& wanted, const std::string& name) {
  for (const auto& [place, package] : packages_) {
    if (try_unit(wanted, package, place)) return true;
  }
  const auto is_in = [&](const std::vector<HostPlace>& places) {
    return std::ranges::any_of(places, [&](const HostPlace& place) { return try_file(wanted, place); });
  };
  const char* built_in = name.starts_with('/') ? nullptr : text_attribute(wanted.skeleton, DW_AT_comp_dir);
  const auto path = built_in != nullptr ? built_in + ('/' + name) : name;
  std::vector<HostPlace> places = places_.packages;
  for (const HostPlace& folder : places_.folders) places.push_back({folder.root, folder.path + file_name_of(name)});
  for (const auto& root : places_.roots) places.push_back({root, path.starts_with('/') ? path : '/' + path});
  if (is_in(places)) return true;

  // Finding one by its ID takes reading them all.
  for (const bool by_name : {true, false}) {
    for (const auto& root : places_.sysroots) {
      const SysrootIndex& index = indexes_->of(root);
      if (!is_in(by_name ? index.named(file_name_of(name)) : index.with_split_unit(unit_id(wanted.skeleton)))) continue;
      indexes_->mark_useful(root);
      return true;
    }
  }
  return false;
}

bool SplitSearch::try_file(Wanted& wanted, const HostPlace& place) {
  const auto refuse = [&](const std::string& why) {
    if (wanted.refusal.empty()) wanted.refusal = place.host_path() + " was not used: " + why;
    return false;
  };
  constexpr const char* other_build = "it is of another build";
  if (packages_.contains(place)) return refuse(other_build);
  if (flawed_.contains(place)) return refuse(flawed_.at(place));
  auto opened = open_elf_at(place);
  if (!opened) return false;
  if (!opened->elf) return refuse(flawed_[place] = opened->flaw);
  SplitFile file{std::move(*opened->elf)};
  const bool is_found = try_unit(wanted, file, place);
  if (!is_found && file.unit_ids().empty()) return refuse(flawed_[place] = "it has no split DWARF that can be read");
  if (file.is_package()) packages_.emplace(place, std::move(file));
  return is_found || refuse(other_build);
}

bool SplitSearch::try_unit(Wanted& wanted, const SplitFile& file, const HostPlace& place) {
  const auto id = unit_id(wanted.skeleton);
  const Bytes image = file.image_of(id);
  if (image.empty() && !file.lists(id)) return false;
  if (auto unit = SplitUnit::join(wanted.skeleton, abi_, image)) {
    wanted.unit.emplace(std::move(*unit));
    indexes_->mark_useful(place.root);
    return true;
  }
  wanted.refusal = place.host_path() + " was not used: the unit in it cannot be read";
  return false;
}

}  // namespace sonde
