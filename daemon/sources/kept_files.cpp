#include "daemon/sources/kept_files.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "common/abi/file_identity.hpp"
#include "common/wire/control.hpp"
#include "daemon/sources/clock.hpp"
#include "daemon/sources/same_file.hpp"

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

void KeptFiles::keep(const Bytes& build_id, File file, std::string map_link) {
  struct stat status {};
  if (has(build_id) || (is_full() && !files_.contains(build_id)) || ::fstat(file.descriptor(), &status) != 0) return;
  files_[build_id] = {
      std::move(file),    static_cast<std::uint64_t>(status.st_size), as_ns(status.st_mtim), file_ticket(), ++serials_,
      std::move(map_link)};
  if (status.st_nlink == 0) drop_deleted();
}

void KeptFiles::drop_deleted() {
  checked_serial_ = serials_;
  std::vector<std::pair<Kept*, std::uint64_t>> deleted;
  for (auto& [id, kept] : files_) {
    struct stat status {};
    if (!kept.file || ::fstat(kept.file.descriptor(), &status) != 0 || status.st_nlink != 0) continue;
    if (!leads_to(kept.map_link, status)) deleted.emplace_back(&kept, static_cast<std::uint64_t>(status.st_size));
  }
  std::ranges::sort(deleted, std::ranges::greater{}, [](const auto& each) { return each.first->serial; });
  auto room = most_deleted_bytes;
  for (const auto& [kept, size] : deleted) {
    if (size <= room) {
      room -= size;
    } else {
      *kept = {};
    }
  }
}

// Only new files can make the held bytes grow without end, so they bring the next check forward.
void KeptFiles::drop_deleted_if_due(std::uint64_t time_ns) {
  constexpr std::uint64_t second_ns = 1'000'000'000;
  if (checked_ns_ == 0) checked_ns_ = time_ns;
  if (time_ns < checked_ns_ + (checked_serial_ != serials_ ? second_ns : 30 * second_ns)) return;
  checked_ns_ = time_ns;
  drop_deleted();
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
