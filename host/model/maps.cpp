#include "host/model/maps.hpp"

#include <algorithm>

namespace sonde {
namespace {

MapName parse_map_name(const MapAdded& map) {
  constexpr std::string_view deleted_suffix = " (deleted)";  // fs/d_path.c d_path
  auto path = map.path;
  if (map.kernel) return {MapKind::kernel, std::string{path}};
  if (path.empty() || path == "//anon") return {MapKind::anonymous, "//anon"};
  if (path.starts_with('[')) return {MapKind::special, std::string{path}};
  const bool deleted = path.ends_with(deleted_suffix);
  if (deleted) path.remove_suffix(deleted_suffix.size());
  return {MapKind::file, std::string{path}, deleted};
}

void add_name(MappedFile& file, const MapName* name) {
  if (std::ranges::find(file.names, name) == file.names.end()) file.names.push_back(name);
}

// A deleted file does not get its name back, so a file that has the name again has only reused the inode.
bool name_came_back(const MappedFile& file, const MapName& name) {
  return !name.deleted &&
         std::ranges::any_of(file.names, [&](const MapName* old) { return old->deleted && old->path == name.path; });
}

constexpr std::size_t largest_chunk = 128;

constexpr auto chunk_start = [](const auto& chunk) { return chunk->front().start; };
constexpr auto chunk_end = [](const auto& chunk) { return chunk->back().end; };

Mapping part_before(Mapping mapping, TargetAddress limit) {
  mapping.end = std::min(mapping.end, limit);
  return mapping;
}

Mapping part_from(Mapping mapping, TargetAddress limit) {
  const auto start = std::max(mapping.start, limit);
  mapping.offset = mapping.offset_of(start);
  mapping.start = start;
  return mapping;
}

}  // namespace

FileTable::Identity FileTable::identify(const MapAdded& map) {
  const MapName* name = &*names_.insert(parse_map_name(map)).first;
  FileId id{};
  if (name->kind == MapKind::file && map.inode.value_or(0) != 0) {
    id = holder_of({map.major, map.minor, *map.inode}, map, *name);
  } else if (!map.build_id.empty()) {
    const auto known = by_build_id_.find(as_text(map.build_id));
    id = known != by_build_id_.end() ? known->second : create();
  } else {
    const auto [known, is_new] = by_name_.try_emplace(name);
    if (is_new) known->second = create();
    id = known->second;
  }
  if (!map.build_id.empty() && at(id).build_id.empty()) id = learn_build_id(id, map.build_id);
  add_name(entry(id).file, name);
  return {at(id).id, name};
}

std::size_t FileTable::index_of(FileId id) const {
  // Only a file without a build ID is merged, and only into one that has it, so one step is enough.
  return static_cast<std::size_t>(entries_[static_cast<std::size_t>(id)].merged_into.value_or(id));
}

FileId FileTable::create() {
  const auto id = static_cast<FileId>(entries_.size());
  entries_.emplace_back().file.id = id;
  return id;
}

FileId FileTable::holder_of(const Inode& inode, const MapAdded& map, const MapName& name) {
  const auto was_replaced = [&](const Entry& holder) {
    const auto generation = holder.generations.find(inode);
    const bool generations_known = map.generation && generation != holder.generations.end();
    const bool build_ids_known = !map.build_id.empty() && !holder.file.build_id.empty();
    if (generations_known && generation->second != *map.generation) return true;
    if (build_ids_known) return !std::ranges::equal(holder.file.build_id, map.build_id);
    return !generations_known && name_came_back(holder.file, name);
  };
  const auto [holder, is_new] = by_inode_.try_emplace(inode);
  if (is_new || was_replaced(entry(holder->second))) holder->second = create();
  if (map.generation) entry(holder->second).generations[inode] = *map.generation;
  return holder->second;
}

// Returns the file that `id` is from now on: an earlier one with this build ID, unless generations tell them apart.
FileId FileTable::learn_build_id(FileId id, ByteView build_id) {
  Entry& learner = entry(id);
  const auto [known, is_new] = by_build_id_.try_emplace(std::string{as_text(build_id)}, id);
  Entry& earlier = entry(known->second);
  const auto conflicts = [&](const Generations::value_type& held) {
    const auto other = earlier.generations.find(held.first);
    return other != earlier.generations.end() && other->second != held.second;
  };
  if (is_new || std::ranges::any_of(learner.generations, conflicts)) {
    append(learner.file.build_id, build_id);
    return known->second = id;
  }
  earlier.generations.merge(learner.generations);
  for (const MapName* name : learner.file.names) add_name(earlier.file, name);
  learner.merged_into = known->second;
  return known->second;
}

void AddressSpace::add(const Mapping& mapping) {
  if (mapping.start >= mapping.end) return;

  // The chunks to rewrite: those that it overlaps, or else a neighbour.
  auto first = std::ranges::upper_bound(chunks_, mapping.start, {}, chunk_end);
  if (first == chunks_.end() && !chunks_.empty()) --first;
  auto last = std::ranges::lower_bound(first, chunks_.end(), mapping.end, {}, chunk_start);
  if (last == first && !chunks_.empty()) ++last;

  Chunk rewritten;
  if (first != last) {
    rewritten.reserve((*first)->size() + 2);
    for (const Mapping& old : **first) {
      if (old.start < mapping.start) rewritten.push_back(part_before(old, mapping.start));
    }
  }
  rewritten.push_back(mapping);
  if (first != last) {
    for (const Mapping& old : **std::prev(last)) {
      if (old.end > mapping.end) rewritten.push_back(part_from(old, mapping.end));
    }
  }

  auto place = chunks_.erase(first, last);
  while (rewritten.size() > largest_chunk) {
    const auto tail = rewritten.end() - largest_chunk / 2;
    place = chunks_.insert(place, std::make_shared<const Chunk>(tail, rewritten.end()));
    rewritten.erase(tail, rewritten.end());
  }
  chunks_.insert(place, std::make_shared<const Chunk>(std::move(rewritten)));
}

const Mapping* AddressSpace::find(TargetAddress address) const {
  const auto chunk = std::ranges::upper_bound(chunks_, address, {}, chunk_end);
  if (chunk == chunks_.end()) return nullptr;
  const Mapping& mapping = *std::ranges::upper_bound(**chunk, address, {}, &Mapping::end);
  return mapping.start <= address ? &mapping : nullptr;
}

std::vector<Mapping> AddressSpace::mappings() const {
  std::vector<Mapping> all;
  for (const auto& chunk : chunks_) all.insert(all.end(), chunk->begin(), chunk->end());
  return all;
}

}  // namespace sonde
