#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "host/model/machine.hpp"
#include "host/pass/observer.hpp"

namespace sonde {

enum class MemoryKind : std::uint8_t {
  kernel,
  shared,   // A shared map: the same memory in every process, at whatever address.
  process,  // A private map. Once written, even a file's page is the process's own.
  unknown,  // No map is known there, or not whether it is shared. Taken as the process's own.
};

// "kernel", "shared", "private" or "unknown".
std::string_view name_of(MemoryKind kind);

// Which byte of memory an address meant. Two places are the same byte if `space` and `position` are equal.
struct DataPlace {
  std::uint32_t space = 0;
  std::uint64_t position = 0;  // An offset for shared memory, else the address.
  TargetAddress address{};     // Without a pointer's tag.
  MemoryKind kind = MemoryKind::unknown;
  const MapName* name = nullptr;  // Null if no map is known. Lasts as long as the machine.
};

// Tells apart what equal addresses mean in different processes, and joins what different ones share.
class DataPlaces final : public Observer {
 public:
  // Keeps the references.
  DataPlaces(const Machine& machine, const Device& device) : machine_{machine}, device_{device} {}

  void on_map(const Record&, const MapAdded& map) override { maps_.push_back(sharing_of(map)); }
  void on_name(const Record& record, const ThreadNamed& named) override;
  void on_fork(const Record& record, const ThreadForked& forked) override;

  // The sample has a data address.
  DataPlace place_of(const Sample& sample, std::optional<std::int32_t> pid);

 private:
  static constexpr std::uint32_t kernel_space = 0;
  // The file table alone would join two copies of a file by their build ID.
  using SharedFile = std::tuple<FileId, std::uint32_t, std::uint32_t, std::uint64_t>;
  struct MapSharing {
    MemoryKind kind = MemoryKind::unknown;
    std::uint32_t space = 0;  // If shared.
  };

  MapSharing sharing_of(const MapAdded& map);
  template <class Key>
  std::uint32_t space_in(std::map<Key, std::uint32_t>& spaces, const Key& key);

  const Machine& machine_;
  const Device& device_;
  std::vector<MapSharing> maps_;  // By Mapping::origin.
  std::map<SharedFile, std::uint32_t> file_spaces_;
  std::map<std::optional<std::int32_t>, std::uint32_t> process_spaces_;
  std::uint32_t last_space_ = kernel_space;
};

}  // namespace sonde
