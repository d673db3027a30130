#include "daemon/sources/proc/stamped_files.hpp"

#include <fcntl.h>

#include <set>

#include "common/wire/archive.hpp"
#include "daemon/sources/clock.hpp"
#include "daemon/sources/elf_build_id.hpp"
#include "daemon/sources/proc/build_ids.hpp"
#include "daemon/sources/same_file.hpp"

namespace sonde {
namespace {

// By stamp. It serves all of a daemon's recordings.
std::map<std::uint64_t, FileContent>& hashed_files() {
  static std::map<std::uint64_t, FileContent> contents;
  return contents;
}

std::optional<std::uint64_t> present_stamp(const File& file) {
  struct stat status {};
  return ::fstat(file.descriptor(), &status) == 0 ? std::optional{stamp_of(status)} : std::nullopt;
}

}  // namespace

// For one recording or snapshot.
class StampedFiles::Sender {
 public:
  Sender(std::shared_ptr<StampedFiles> owner, Metadata& metadata) : owner_{std::move(owner)}, metadata_{metadata} {}

  // Whether there are steps to take.
  bool find_work() {
    if (!owner_->may_hash_ || std::exchange(changes_, owner_->changes_) == owner_->changes_) return false;
    for (const auto& [stamp, entry] : owner_->files_) {
      if (entry.is_needed && seen_.insert(stamp).second) waiting_.emplace(entry.map.end - entry.map.start, stamp);
    }
    return !waiting_.empty();
  }

  bool step(Frames& out) {
    const auto begin_ns = monotonic_ns();
    if (!hasher_) begin_file();
    if (hasher_ && (!has_time() || !hasher_->step())) end_file();
    spent_ns_ += static_cast<std::uint64_t>(monotonic_ns() - begin_ns);
    if (hasher_ || !waiting_.empty()) return true;
    auto frame = wire::encode(wire::Texts{{{wire::TextKind::content_ids, "", std::string{as_text(ids_)}}}});
    if (!ids_.empty() && frame.wire_size() <= metadata_.room) out.push_back(std::move(frame));
    ids_.clear();
    return false;
  }

 private:
  bool has_time() const { return spent_ns_ < hashing_time_ns; }
  void tell(const FileContent& content) { append(ids_, FileIdentity{stamp_, content}.encode()); }

  void begin_file() {
    stamp_ = waiting_.extract(waiting_.begin()).value().second;
    if (const auto known = hashed_files().find(stamp_); known != hashed_files().end()) return tell(known->second);
    const auto entry = owner_->files_.find(stamp_);
    if (entry == owner_->files_.end()) return;
    file_ = open_file(entry->second);
    struct stat status {};
    if (!file_ || ::fstat(file_.descriptor(), &status) != 0) return;
    const auto size = static_cast<std::uint64_t>(status.st_size);
    opened_stamp_ = stamp_of(status);
    if (size <= largest_file) hasher_.emplace(ranges_of(file_), size);
  }

  // If another file has taken its place, the host must not go by its path.
  File open_file(const Entry& entry) {
    const auto* kept = owner_->kept_ != nullptr ? owner_->kept_->find(FileIdentity{stamp_}.encode()) : nullptr;
    if (kept != nullptr && kept->is_unchanged()) return File{::fcntl(kept->file.descriptor(), F_DUPFD_CLOEXEC, 0)};
    bool is_replaced = kept != nullptr && !kept->was_dropped();
    const auto root = "/proc/" + std::to_string(entry.pid) + "/root";
    for (const auto& path : {map_files_link(entry.pid, entry.map), root + entry.map.path, entry.map.path}) {
      struct stat status {};
      if (::stat(path.c_str(), &status) != 0) continue;
      File file = stamp_of(status) == stamp_ ? open_same_file(path, status) : File{};
      if (file && stamp_of(status) == stamp_) return file;
      is_replaced = is_replaced || (path.ends_with(entry.map.path) && stamp_of(status) != stamp_);
    }
    if (is_replaced) tell({});
    return {};
  }

  void end_file() {
    if (has_time() && hasher_->content() && present_stamp(file_) == opened_stamp_) {
      if (hashed_files().size() == most_files) hashed_files().clear();
      tell(hashed_files()[stamp_] = *hasher_->content());
    }
    hasher_.reset();
    file_ = {};
  }

  std::shared_ptr<StampedFiles> owner_;
  Metadata& metadata_;
  std::uint64_t changes_ = 0;
  std::set<std::uint64_t> seen_;
  // By the size of their code, so that one huge file cannot take the time of all the others.
  std::set<std::pair<std::uint64_t, std::uint64_t>> waiting_;
  std::uint64_t spent_ns_ = 0;
  Bytes ids_;

  // The file being read.
  std::uint64_t stamp_ = 0;
  std::uint64_t opened_stamp_ = 0;  // Deleting a file that is held changes its stamp.
  File file_;
  std::optional<ContentHasher> hasher_;
};

void StampedFiles::note_map(std::int32_t pid, const wire::Mapping& map, std::uint64_t stamp) {
  if (files_.size() == most_files && !files_.contains(stamp)) files_.erase(files_.begin());
  Entry& entry = files_[stamp];
  entry.pid = pid;
  entry.map = map;
  add_user(pid, stamp);
}

void StampedFiles::note_fork(std::int32_t parent, std::int32_t child) {
  for (auto each = unneeded_.lower_bound(parent); each != unneeded_.end() && each->first == parent; ++each)
    add_user(child, each->second);
}

void StampedFiles::note_sampled(std::int32_t pid) {
  const auto [first, last] = unneeded_.equal_range(pid);
  for (auto each = first; each != last; ++each) need(each->second);
  unneeded_.erase(first, last);
}

// Processes are not forgotten when they exit, since their samples may still come. Past a bound, every file is needed.
void StampedFiles::add_user(std::int32_t pid, std::uint64_t stamp) {
  constexpr std::size_t most_users = 4096;
  const auto file = files_.find(stamp);
  if (file == files_.end() || file->second.is_needed) return;
  if (unneeded_.size() == most_users) return need(stamp);
  unneeded_.emplace(pid, stamp);
}

void StampedFiles::need(std::uint64_t stamp) {
  const auto file = files_.find(stamp);
  if (file != files_.end() && !std::exchange(file->second.is_needed, true)) ++changes_;
}

void StampedFiles::add_to(Metadata& metadata) {
  metadata.updates.emplace_back([&metadata, sender = std::make_shared<Sender>(shared_from_this(), metadata)] {
    if (sender->find_work()) metadata.jobs.emplace_back([sender](Frames& out) { return sender->step(out); });
  });
}

}  // namespace sonde
