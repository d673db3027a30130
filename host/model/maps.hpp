#pragma once

#include <compare>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "host/model/record.hpp"

// Which file is mapped where.
namespace sonde {

enum class MapKind : std::uint8_t {
  file,
  anonymous,
  special,  // Set up by the kernel with no file behind it: "[vdso]", "[stack]".
  kernel,   // The kernel's image or a module.
};

// What one map record called its file.
struct MapName {
  MapKind kind = MapKind::file;
  std::string path;  // Without " (deleted)". Anonymous memory is always "//anon".
  bool deleted = false;
  friend auto operator<=>(const MapName&, const MapName&) = default;
};

enum class FileId : std::uint32_t {};

struct MappedFile {
  FileId id{};
  Bytes build_id;                     // Empty if no record gave one.
  std::vector<const MapName*> names;  // Links and copies give one file several.
};

// Decides which map records, taken in time order, mean the same file.
//
// A file is known by its build ID, else by device and inode, else by its name. A record joins the file that holds its
// inode at that time, unless a known generation or build ID says that the file was replaced. Unknown values are never
// part of a key, so they cannot act as wildcards that tie two different files together.
class FileTable {
 public:
  struct Identity {
    FileId file{};
    const MapName* name = nullptr;  // Lasts as long as the table; equal names have equal addresses.
  };
  Identity identify(const MapAdded& map);

  // A build ID learnt late can show two IDs to be one file. Compare the results' `id`, not the arguments.
  const MappedFile& at(FileId id) const { return entries_[index_of(id)].file; }

 private:
  struct Inode {
    std::optional<std::uint32_t> major;
    std::optional<std::uint32_t> minor;
    std::uint64_t number = 0;
    friend auto operator<=>(const Inode&, const Inode&) = default;
  };
  using Generations = std::map<Inode, std::uint64_t>;
  struct Entry {
    MappedFile file;
    Generations generations;
    std::optional<FileId> merged_into;
  };

  std::size_t index_of(FileId id) const;
  Entry& entry(FileId id) { return entries_[index_of(id)]; }
  FileId create();
  FileId holder_of(const Inode& inode, const MapAdded& map, const MapName& name);
  FileId learn_build_id(FileId id, ByteView build_id);

  std::deque<Entry> entries_;
  std::set<MapName> names_;
  std::map<Inode, FileId> by_inode_;
  std::map<std::string, FileId, std::less<>> by_build_id_;
  std::map<const MapName*, FileId> by_name_;
};

// A mapped range, or what newer ones have left of it.
struct Mapping {
  TargetAddress start{};
  TargetAddress end{};
  std::uint64_t offset = 0;  // In the file, of `start`.
  FileId file{};
  const MapName* name = nullptr;
  std::uint64_t origin = 0;  // How many map records came before the one that made it.

  std::uint64_t offset_of(TargetAddress address) const { return offset + (value_of(address) - value_of(start)); }
};

// Mappings that do not overlap. Copies share their storage piece by piece, so a fork stays cheap for a process with
// tens of thousands of maps, and so does the next mmap on either side.
class AddressSpace {
 public:
  // Replaces what it overlaps: the kernel has no record for an unmap. An empty range changes nothing.
  void add(const Mapping& mapping);

  // Null if nothing is mapped there. Lasts until the next add().
  const Mapping* find(TargetAddress address) const;

  bool empty() const { return chunks_.empty(); }
  // In address order.
  std::vector<Mapping> mappings() const;

 private:
  using Chunk = std::vector<Mapping>;
  std::vector<std::shared_ptr<const Chunk>> chunks_;  // In address order, and none empty.
};

}  // namespace sonde
