#pragma once

#include <map>
#include <memory>

#include "common/base/file.hpp"

namespace sonde {

// The files that a recording saw mapped as code, by build ID or stamp. They are held open, so they can be read even
// when their name, their process or their container has gone.
class KeptFiles {
 public:
  // A deleted file takes its room, which may be RAM, for as long as it is held. One that is still mapped takes it
  // anyway, and does not count.
  static constexpr std::uint64_t most_deleted_bytes = 64 << 20;

  // Takes a quarter of the descriptors that the process may have, at most. Those of all recordings together take half.
  KeptFiles();

  // Does nothing if a sound file with that ID is held already. `map_link` is the mapping's link in /proc, if it has
  // one.
  void keep(const Bytes& build_id, File file, std::string map_link = {});
  bool has(const Bytes& build_id) const;
  // Closes the deleted files that were kept first, until the rest are within their bound.
  void drop_deleted();
  // The same, but seldom however often it is called.
  void drop_deleted_if_due(std::uint64_t time_ns);

  struct Kept {
    File file;
    std::uint64_t size = 0;
    std::int64_t written_ns = 0;
    std::shared_ptr<void> ticket;  // The copies of one pointer count the files of all recordings.
    std::uint64_t serial = 0;
    std::string map_link;

    bool is_unchanged() const;
    bool was_dropped() const { return !file; }
  };
  // Null if there is none.
  const Kept* find(const Bytes& build_id) const;
  bool is_full() const;

 private:
  std::uint64_t descriptors_;
  std::map<Bytes, Kept> files_;
  std::uint64_t serials_ = 0;
  std::uint64_t checked_serial_ = 0;
  std::uint64_t checked_ns_ = 0;
};

}  // namespace sonde
