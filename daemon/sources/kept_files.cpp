#include "daemon/sources/kept_files.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "common/base/file.hpp"
#include "common/wire/control.hpp"
#include "daemon/sources/clock.hpp"

namespace sonde {

KeptFiles::KeptFiles()
    : capacity_{
          static_cast<std::size_t>(std::min<std::uint64_t>(raise_open_file_limit() / 4, wire::Fetch::most_files))} {}

// Not by ctime, which deleting the file changes too.
bool KeptFiles::Kept::is_unchanged() const {
  struct stat status {};
  return ::fstat(file.descriptor(), &status) == 0 && static_cast<std::uint64_t>(status.st_size) == size &&
         as_ns(status.st_mtim) == written_ns;
}

void KeptFiles::keep(const Bytes& build_id, File file) {
  struct stat status {};
  if (has(build_id) || (is_full() && !files_.contains(build_id)) || ::fstat(file.descriptor(), &status) != 0) return;
  files_[build_id] = {std::move(file), static_cast<std::uint64_t>(status.st_size), as_ns(status.st_mtim)};
}

bool KeptFiles::has(const Bytes& build_id) const {
  const Kept* kept = find(build_id);
  return kept != nullptr && kept->is_unchanged();
}

const KeptFiles::Kept* KeptFiles::find(const Bytes& build_id) const {
  const auto found = files_.find(build_id);
  return found != files_.end() ? &found->second : nullptr;
}

}  // namespace sonde
