#include "daemon/sources/host_cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/wire/archive.hpp"
#include "common/wire/messages.hpp"
#include "daemon/sources/free_memory.hpp"

namespace sonde {
namespace {

// "NAME SIZE USERS USED_BY STATE 0xADDRESS"
std::string modules_identity() {
  std::string identity;
  const auto modules = read_file("/proc/modules").value_or("");
  const File folders = File::try_open("/sys/module", O_PATH);
  for (std::string_view rest = modules; !rest.empty();) {
    auto line = take_until(rest, '\n');
    const std::string name{take_word(line)};
    identity.append(name).append(" ").append(take_word(line));
    for (int skipped = 0; skipped < 2; ++skipped) take_word(line);
    struct stat status {};
    ::fstatat(folders.descriptor(), name.c_str(), &status, 0);
    identity.append(line).append(" ").append(std::to_string(status.st_ino)).append(" ");
  }
  return identity;
}

}  // namespace

HostCache::HostCache(const wire::Request& request, std::string boot_id)
    : boot_id_{request.caches ? std::move(boot_id) : ""},
      is_light_{request.effort == wire::Effort::light},
      parts_{request.cached_parts} {}

std::uint64_t HostCache::key_of(std::string_view identity) const {
  return wire::long_hash((boot_id_ + " " SONDE_VERSION " ").append(is_light_ ? "light " : "").append(identity));
}

const wire::CachedPart* HostCache::find(std::optional<std::uint64_t> key) const {
  const auto found = std::ranges::find_if(parts_, [&](const auto& part) { return part.key == key; });
  return found != parts_.end() ? &*found : nullptr;
}

const std::string& HostCache::modules() {
  if (!modules_) modules_ = modules_identity();
  return *modules_;
}

bool HostCache::have_modules_changed() const { return modules_ != modules_identity(); }

void recall_part(const wire::CachedPart& part, std::uint64_t& room, std::vector<wire::Frame>& out) {
  room = less_by(room, part.size);
  for (std::uint32_t index = 0; index < part.frames; ++index)
    out.push_back(wire::encode(wire::PartPiece{part.key, index}));
}

void PartSender::send(wire::Frame frame, std::vector<wire::Frame>& out) {
  if (key_)
    frame = wire::encode(wire::PartPiece{*key_, sent_++, false, "", frame.compressed, std::move(frame.payload)});
  out.push_back(std::move(frame));
}

// Every numbered frame of a link is one of the file, so this one too must stand for something.
void PartSender::close(std::vector<wire::Frame>& out, std::string note) {
  if (!key_) return;
  out.push_back(
      wire::encode(wire::PartPiece{*key_, sent_, true, std::move(note), false, wire::encode(wire::Texts{}).payload}));
  key_.reset();
}

}  // namespace sonde
