#include "daemon/flight/store.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "common/base/error.hpp"
#include "common/options/values.hpp"
#include "common/wire/archive.hpp"
#include "common/wire/messages.hpp"

namespace sonde {
namespace {

constexpr std::string_view draft_suffix = ".part";
// An empty file that stands in for the newest snapshot once that is removed, so that its number is not used again.
constexpr std::string_view last_suffix = ".last";

void require(bool success, const char* action, const std::string& path) {
  const int error = errno;
  if (!success) throw system_failure(action + (' ' + path), error);
}

void create_folders(const std::string& path) {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    const auto part = path.substr(0, end);
    if (path_exists(part)) continue;
    require(::mkdir(part.c_str(), 0700) == 0, "create", part);
    sync_path(part + "/..");
  }
}

}  // namespace

std::vector<wire::StoredSnapshot> SnapshotStore::files_ending_with(std::string_view suffix) const {
  std::vector<wire::StoredSnapshot> found;
  for (const auto& name : list_folder(folder_)) {
    if (!name.ends_with(suffix)) continue;
    const auto id = wire::SnapshotId::from_file_name(name.substr(0, name.size() - suffix.size()));
    struct stat status {};
    if (id && ::lstat((folder_ + '/' + name).c_str(), &status) == 0 && S_ISREG(status.st_mode))
      found.push_back({*id, static_cast<std::uint64_t>(status.st_size), "", 0});
  }
  std::ranges::sort(found, {}, &wire::StoredSnapshot::id);
  return found;
}

std::vector<wire::StoredSnapshot> SnapshotStore::list() const { return files_ending_with(""); }

void SnapshotStore::clear_leftovers() const {
  for (const auto& draft : files_ending_with(draft_suffix)) ::unlink(path_of(draft.id).append(draft_suffix).c_str());
}

std::uint32_t SnapshotStore::last_number() const {
  std::uint32_t last = 0;
  for (const auto& files : {list(), files_ending_with(last_suffix)}) {
    if (!files.empty()) last = std::max(last, files.back().id.number);
  }
  return last;
}

File SnapshotStore::open(const wire::SnapshotId& id) const {
  File file = File::open(path_of(id), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  struct stat status {};
  if (::fstat(file.descriptor(), &status) == 0 && S_ISREG(status.st_mode)) return file;
  throw SetupError{path_of(id) + " is no snapshot", "move it out of that folder"};
}

void SnapshotStore::describe(wire::StoredSnapshot& snapshot) const {
  Bytes start(8192);
  const File file = File::try_open(path_of(snapshot.id), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  start.resize(file.read_at(wire::preamble_size, start).value_or(0));
  wire::FrameParser parser;
  parser.feed(start);
  const auto description = wire::decode<wire::Description>(parser.next().value_or(wire::Frame{}));
  auto frame = parser.next();
  while (frame && frame->type != wire::FrameType::snapshot) frame = parser.next();
  const auto summary = wire::decode<wire::Snapshot>(frame.value_or(wire::Frame{}));
  if (!description || !summary) return;
  snapshot.cause = summary->cause;
  snapshot.wall_ns = static_cast<std::int64_t>(static_cast<std::uint64_t>(description->wall_ns) + summary->cause_ns -
                                               description->time_ns);
}

void SnapshotStore::remove(const wire::SnapshotId& id) const {
  const auto path = path_of(id);
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  if (id.number != last_number()) return require(::unlink(path.c_str()) == 0, "remove", path);
  // Renaming needs no room on a full disk, and leaves no moment at which the number is forgotten.
  const auto last = std::string{path}.append(last_suffix);
  require(std::rename(path.c_str(), last.c_str()) == 0, "remove", path);
  require(::truncate(last.c_str(), 0) == 0, "empty", last);
  forget_numbers_before(id.number);
}

void SnapshotStore::forget_numbers_before(std::uint32_t number) const {
  for (const auto& old : files_ending_with(last_suffix)) {
    if (old.id.number < number) ::unlink(path_of(old.id).append(last_suffix).c_str());
  }
}

Draft::Draft(const SnapshotStore& store, std::uint32_t tag)
    : store_{store}, id_{store.last_number() + 1, tag}, path_{store.path_of(id_).append(draft_suffix)} {
  create_folders(store.folder());
  file_ = File::try_open(path_, O_WRONLY | O_CREAT | O_EXCL | O_APPEND, 0600);
  require(static_cast<bool>(file_), "create", path_);
  buffer_.reserve(piece_size);
}

Draft::~Draft() { ::unlink(path_.c_str()); }

void Draft::append(ByteView bytes) {
  if (bytes.size() > room()) throw SetupError{"no snapshot fits in " + size_text(store_.quota()), "raise --quota"};
  while (!bytes.empty()) {
    const auto part = bytes.first(std::min(bytes.size(), piece_size - buffer_.size()));
    sonde::append(buffer_, part);
    bytes = bytes.subspan(part.size());
    if (buffer_.size() == piece_size) flush();
  }
}

void Draft::make_room() {
  if (others_size_ && *others_size_ <= room()) return;
  const auto others = store_.list();
  others_size_ = 0;
  for (const auto& other : others) *others_size_ += other.size;
  auto count = others.size();
  for (const auto& oldest : others) {
    if (*others_size_ <= room() && count < wire::SnapshotList::most_snapshots) break;
    store_.remove(oldest.id);
    *others_size_ -= oldest.size;
    --count;
  }
}

void Draft::flush() {
  make_room();
  require(file_.write_all(buffer_), "write", path_);
  written_ += buffer_.size();
  buffer_.clear();
}

void Draft::commit() {
  require(::fsync(file_.descriptor()) == 0, "write", path_);
  require(std::rename(path_.c_str(), store_.path_of(id_).c_str()) == 0, "rename", path_);
  sync_path(store_.folder());
  store_.forget_numbers_before(id_.number);
}

}  // namespace sonde
