#include "daemon/sources/kept_files.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "common/abi/file_identity.hpp"
#include "common/wire/control.hpp"
#include "daemon/sources/clock.hpp"

namespace sonde {
namespace {

const std::shared_ptr<void>& file_ticket() {
  static const std::shared_ptr<void> ticket = std::make_shared<bool>();
  return ticket;
}

}  // namespace

KeptFiles::KeptFiles() : descriptors_{raise_open_file_limit()} {}

bool KeptFiles::is_full() const {
  return files_.size() >= std::min<std::uint64_t>(descriptors_ / 4, wire::Fetch::most_files) ||
         static_cast<std::uint64_t>(file_ticket().use_count()) > descriptors_ / 2;
}

// Not by ctime, which deleting the file changes too.
bool KeptFiles::Kept::is_unchanged() const {
  struct stat status {};
  return ::fstat(file.descriptor(), &status) == 0 && static_cast<std::uint64_t>(status.st_size) == size &&
         as_ns(status.st_mtim) == written_ns;
}

void KeptFiles::keep(const Bytes& build_id, File file) {
  struct stat status {};
  if (has(build_id) || (is_full() && !files_.contains(build_id)) || ::fstat(file.descriptor(), &status) != 0) return;
  files_[build_id] = {std::move(file), static_cast<std::uint64_t>(status.st_size), as_ns(status.st_mtim),
                      file_ticket()};
}

bool KeptFiles::has(const Bytes& build_id) const {
  const Kept* kept = find(build_id);
  return kept != nullptr && kept->is_unchanged();
}

const KeptFiles::Kept* KeptFiles::find(const Bytes& build_id) const {
  const auto identity = FileIdentity::decode(build_id);
  const auto found = files_.find(identity ? FileIdentity{identity->stamp}.encode() : build_id);
  return found != files_.end() ? &found->second : nullptr;
}

}  // namespace sonde
