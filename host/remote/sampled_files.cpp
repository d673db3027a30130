#include "host/remote/sampled_files.hpp"

#include <unordered_map>

#include "host/model/machine.hpp"

namespace sonde {

std::vector<SampledFile> sampled_files(Input& input) {
  Machine machine;
  std::map<FileId, const MapName*> found;
  const auto note = [&found](const Mapping& mapping) {
    if (mapping.name->kind == MapKind::file) found.try_emplace(mapping.file, mapping.name);
  };
  // For a process that has been sampled, the maps that it has made since: so each map is looked at once.
  std::unordered_map<std::int32_t, std::vector<Mapping>> new_maps;
  while (const Record* record = input.next()) {
    machine.apply(*record);
    if (!record->pid) continue;
    const auto known = new_maps.find(*record->pid);
    const auto* named = std::get_if<ThreadNamed>(&record->body);
    const auto* forked = std::get_if<ThreadForked>(&record->body);
    if (std::holds_alternative<Sample>(record->body)) {
      const AddressSpace* maps = machine.maps_of(record->pid);
      if (maps == nullptr) continue;
      for (const auto& mapping : known != new_maps.end() ? std::move(known->second) : maps->mappings()) note(mapping);
      new_maps[*record->pid].clear();
    } else if (known == new_maps.end()) {
      continue;
    } else if (std::holds_alternative<MapAdded>(record->body)) {
      known->second.push_back(machine.last_mapping());
    } else if ((named != nullptr && named->by_exec) || (forked != nullptr && forked->parent_pid != record->pid)) {
      new_maps.erase(known);
    }
  }

  // Only now is it known which of them are one file.
  std::set<FileId> listed;
  std::vector<SampledFile> files;
  for (const auto& [id, name] : found) {
    const MappedFile& file = machine.files().at(id);
    if (listed.insert(file.id).second) files.push_back({file.build_id, name->path});
  }
  return files;
}

}  // namespace sonde
