#include "host/remote/part_store.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include <fmt/format.h>

#include "common/base/output_file.hpp"
#include "common/base/text.hpp"
#include "common/wire/archive.hpp"
#include "common/wire/messages.hpp"

namespace sonde {
namespace {

struct StoredPartFile {
  std::string name;
  std::uint64_t size = 0;
  std::pair<std::int64_t, std::int64_t> used;
};

// The one that was used last comes first.
std::vector<StoredPartFile> part_files(const std::string& folder, std::string_view prefix) {
  std::vector<StoredPartFile> files;
  for (auto& name : list_folder(folder)) {
    struct stat status {};
    if (!name.starts_with(prefix) || ::lstat((folder + '/').append(name).c_str(), &status) != 0) continue;
    if (!S_ISREG(status.st_mode)) continue;
    files.push_back(
        {std::move(name), static_cast<std::uint64_t>(status.st_size), {status.st_mtim.tv_sec, status.st_mtim.tv_nsec}});
  }
  std::ranges::stable_sort(files, std::ranges::greater{}, &StoredPartFile::used);
  return files;
}

void remove_oldest_parts(const std::string& folder) {
  std::uint64_t bytes = 0;
  for (std::size_t count = 0; const auto& file : part_files(folder, "")) {
    bytes += file.size;
    if (++count > PartStore::most_files || bytes > PartStore::most_bytes) ::unlink((folder + '/' + file.name).c_str());
  }
}

}  // namespace

// A Notice with the owner, since a device could choose its boot ID so that the hash is another's; then the pieces.
std::optional<PartPieces> parse_part(ByteView content, std::string_view owner, std::uint64_t key) {
  wire::FrameParser parser;
  parser.feed(content);
  const auto named = wire::decode<wire::Notice>(parser.next().value_or(wire::Frame{}));
  if (!named || named->text != owner) return std::nullopt;
  PartPieces pieces;
  while (const auto frame = parser.next()) {
    auto piece = frame->compressed ? std::nullopt : wire::decode<wire::PartPiece>(*frame);
    if (!piece || piece->key != key || piece->index != pieces.size() || piece->payload.empty() ||
        piece->note.size() > wire::CachedPart::longest_note || pieces.size() == wire::CachedPart::most_frames)
      return std::nullopt;
    if (pieces.emplace_back(std::move(*piece)).is_last) return pieces;
  }
  return std::nullopt;
}

PartStore::PartStore(std::string folder, std::string owner)
    : folder_{std::move(folder)}, owner_{std::move(owner)}, prefix_{fmt::format("{:016x}-", wire::long_hash(owner_))} {}

std::string PartStore::path_of(std::uint64_t key) const { return fmt::format("{}/{}{:016x}", folder_, prefix_, key); }

std::vector<std::uint64_t> PartStore::keys() const {
  std::vector<std::uint64_t> keys;
  for (const auto& file : part_files(folder_, prefix_)) {
    if (const auto key = parse_number<std::uint64_t>(file.name.substr(prefix_.size()), 16)) keys.push_back(*key);
  }
  return keys;
}

std::optional<PartPieces> PartStore::load(std::uint64_t key) const {
  const File file = is_usable() ? File::try_open(path_of(key), O_RDONLY | O_NONBLOCK) : File{};
  struct stat status {};
  if (!file || ::fstat(file.descriptor(), &status) != 0) return std::nullopt;
  if (static_cast<std::uint64_t>(status.st_size) > 2 * largest_part) return std::nullopt;
  Bytes content(static_cast<std::size_t>(status.st_size));
  return file.read_fully(content) == content.size() ? parse_part(content, owner_, key) : std::nullopt;
}

void PartStore::mark_used(std::uint64_t key) const { ::utimensat(AT_FDCWD, path_of(key).c_str(), nullptr, 0); }

std::function<void()> PartStore::save_task(const PartPieces& pieces) const {
  Bytes content;
  wire::append_frame(content, wire::encode(wire::Notice{owner_}));
  for (const auto& piece : pieces) wire::append_frame(content, wire::encode(piece));
  return [content = std::move(content), folder = folder_, path = path_of(pieces.front().key)] {
    if (folder.empty()) return;
    try {
      std::filesystem::create_directories(folder);
      OutputFile file{path};
      file.write(content);
      file.commit();
    } catch (const std::exception&) {
      // The device will send it again.
    }
    remove_oldest_parts(folder);
  };
}

}  // namespace sonde
