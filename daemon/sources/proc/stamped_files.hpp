#pragma once

#include <map>

#include "common/abi/file_identity.hpp"
#include "daemon/sources/source.hpp"

namespace sonde {

// The mapped files that have no build ID. Their maps carry a stamp, which costs no reading. Only the files of processes
// that were sampled are hashed, and not while events are recorded if that can wait.
class StampedFiles : public std::enable_shared_from_this<StampedFiles> {
 public:
  static constexpr std::size_t most_files = 1024;
  static constexpr std::uint64_t largest_file = 256 << 20;
  static constexpr std::uint64_t hashing_time_ns = 3'000'000'000;  // For a recording or a snapshot.

  // The files that are held for a fetch, if any, can be read even when their name has gone.
  explicit StampedFiles(const KeptFiles* kept) : kept_{kept} {}

  void note_map(std::int32_t pid, const wire::Mapping& map, std::uint64_t stamp);
  void note_fork(std::int32_t parent, std::int32_t child);
  void note_sampled(std::int32_t pid);

  // Sends the contents of the files so far, and of later ones, from when start_hashing() has been called.
  void add_to(Metadata& metadata);
  void start_hashing() { may_hash_ = true; }

 private:
  class Sender;
  struct Entry {
    std::int32_t pid = 0;  // The latest that mapped it.
    wire::Mapping map;
    bool is_needed = false;
  };

  void add_user(std::int32_t pid, std::uint64_t stamp);
  void need(std::uint64_t stamp);

  const KeptFiles* kept_;
  std::map<std::uint64_t, Entry> files_;
  std::multimap<std::int32_t, std::uint64_t> unneeded_;  // By the processes that have them.
  std::uint64_t changes_ = 0;
  bool may_hash_ = false;
};

}  // namespace sonde
