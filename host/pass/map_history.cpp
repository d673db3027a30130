#include "host/pass/map_history.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "common/abi/file_identity.hpp"

namespace sonde {

void MapCollector::on_record(const Record& record) {
  const Task& task = pass_.task();
  const auto* forked = std::get_if<ThreadForked>(&record.body);
  if (forked != nullptr && !forked->synthesized && task.pid && task.pid != forked->parent_pid) {
    begin_life(task, record.time_ns);
  }
  if (id_ && task.pid && task.has_id(*id_)) lives_[life_of(task.pid)].has_wanted_id = true;
}

void MapCollector::on_map(const Record& record, const MapAdded& map) {
  const Task task = map.kernel ? Task{} : pass_.task();
  const Mapping& mapping = pass_.machine().last_mapping();
  MapInLife& added = maps_.emplace_back();
  added.seen.facts = {map.start,      map.end,        map.offset,
                      *mapping.name,  map.major,      map.minor,
                      map.inode,      map.generation, to_hex(gnu_build_id(map.build_id)),
                      map.executable, map.synthesized};
  added.seen.time_ns = record.time_ns;
  added.seen.pid = task.pid;
  const auto leader_name = pass_.machine().task_of(task.pid, task.pid).comm;
  added.seen.comm = leader_name ? leader_name : task.comm;
  added.file = mapping.file;
  added.life = life_of(task.pid);
}

MapHistory MapCollector::finish() {
  if (id_) add_inherited_maps();
  const auto before = [](const MapInLife* a, const MapInLife* b) {
    return std::tie(a->life, a->file, a->seen.facts) < std::tie(b->life, b->file, b->seen.facts);
  };
  std::set<const MapInLife*, decltype(before)> distinct{before};
  std::map<FileId, std::uint32_t> numbers;
  std::vector<SeenMap> chosen;
  for (MapInLife& map : maps_) {
    // Numbered before choosing, so that a file has one number with and without --pid.
    map.file = pass_.machine().files().at(map.file).id;
    map.seen.file = numbers.try_emplace(map.file, static_cast<std::uint32_t>(numbers.size() + 1)).first->second;
    if ((!id_ || lives_[map.life].has_wanted_id) && distinct.insert(&map).second) chosen.push_back(map.seen);
  }
  std::ranges::stable_sort(chosen, {}, [](const SeenMap& map) { return std::pair{map.time_ns, !map.inherited}; });
  return {std::move(chosen), pass_.summary().losses};
}

std::size_t MapCollector::life_of(std::optional<std::int32_t> pid) {
  const auto [life, is_new] = current_lives_.try_emplace(pid, lives_.size());
  if (is_new) lives_.emplace_back().pid = pid;
  return life->second;
}

void MapCollector::begin_life(const Task& task, std::uint64_t time_ns) {
  current_lives_.erase(task.pid);
  ProcessLife& life = lives_[life_of(task.pid)];
  life.forked_ns = time_ns;
  life.comm_at_fork = task.comm;
  if (const AddressSpace* maps = pass_.machine().maps_of(task.pid); id_ && maps != nullptr) life.inherited = *maps;
}

void MapCollector::add_inherited_maps() {
  for (std::size_t index = 0; index < lives_.size(); ++index) {
    const ProcessLife& life = lives_[index];
    if (!life.has_wanted_id) continue;
    for (const Mapping& mapping : life.inherited.mappings()) {
      MapInLife map = maps_[static_cast<std::size_t>(mapping.origin)];
      map.seen.facts.start = mapping.start;
      map.seen.facts.end = mapping.end;
      map.seen.facts.offset = mapping.offset;
      map.seen.time_ns = life.forked_ns;
      map.seen.pid = life.pid;
      map.seen.comm = life.comm_at_fork;
      map.seen.inherited = true;
      map.life = index;
      maps_.push_back(std::move(map));
    }
  }
}

MapHistory map_history(Input& input, std::optional<std::int32_t> id) {
  Pass pass{input};
  MapCollector collector{pass, id};
  pass.run();
  return collector.finish();
}

}  // namespace sonde
