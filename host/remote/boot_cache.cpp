#include "host/remote/boot_cache.hpp"

#include <filesystem>
#include <utility>

#include "common/wire/archive.hpp"
#include "host/code/symbols/search_paths.hpp"

namespace sonde {
namespace {

constexpr std::size_t longest_boot_id = 64;
constexpr std::size_t most_parts_a_recording = 8;

bool can_be_cached(const wire::Greeting& greeting) {
  return greeting.can("cache") && greeting.can("cached-parts") && !greeting.boot_id.empty() &&
         greeting.boot_id.size() <= longest_boot_id;
}

}  // namespace

std::string boot_cache_root() {
  const std::filesystem::path files = file_cache_root();
  return files.empty() ? "" : (files.parent_path() / "boots").string();
}

std::string caller_origin(const std::string& address, const std::string& key_name) {
  return "from " + address.substr(0, address.rfind(':')) + ' ' + key_name;
}

BootCache::BootCache(const std::string& folder, const std::string& origin, const wire::Greeting& greeting,
                     RunTask run_task)
    : store_{can_be_cached(greeting) ? folder : "", std::to_string(origin.size()) + ' ' + origin + greeting.boot_id},
      run_task_{std::move(run_task)} {}

void BootCache::offer(wire::Request& request) {
  request.caches = store_.is_usable();
  if (!request.caches) return;
  std::uint64_t size = 0;
  for (const auto key : store_.keys()) {
    if (request.cached_parts.size() == wire::CachedPart::most || size > PartStore::largest_part) break;
    auto pieces = store_.load(key);
    if (!pieces) continue;
    wire::CachedPart part{key, static_cast<std::uint32_t>(pieces->size()), 0, pieces->back().note};
    for (const auto& piece : *pieces) part.size += wire::frame_header_size + piece.payload.size();
    size += part.size;
    request.cached_parts.push_back(std::move(part));
    held_.try_emplace(key, std::move(*pieces));
  }
}

std::optional<wire::Frame> BootCache::unwrap(const wire::Frame& frame) {
  const auto sent = wire::decode<wire::PartPiece>(frame);
  if (!sent) return std::nullopt;
  const auto* piece = sent->payload.empty() ? recall(sent->key, sent->index) : &*sent;
  if (piece == nullptr) return std::nullopt;
  if (!sent->payload.empty()) collect(*sent);
  return wire::Frame{wire::FrameType::texts, piece->compressed, frame.sequence, piece->payload};
}

// After --resume, it was another process that made the offer.
const wire::PartPiece* BootCache::recall(std::uint64_t key, std::uint32_t index) {
  if (!held_.contains(key) && held_.size() < wire::CachedPart::most)
    held_[key] = store_.load(key).value_or(PartPieces{});
  const auto part = held_.find(key);
  if (part == held_.end() || index >= part->second.size()) return nullptr;
  if (index == 0) store_.mark_used(key);
  return &part->second[index];
}

void BootCache::collect(const wire::PartPiece& piece) {
  const bool follows = !arriving_.empty() && piece.key == arriving_.front().key && piece.index == arriving_.size();
  if (!follows) {
    arriving_.clear();
    arriving_size_ = 0;
  }
  arriving_size_ += piece.payload.size();
  if (piece.index != arriving_.size() || piece.index == wire::CachedPart::most_frames ||
      arriving_size_ > PartStore::largest_part || piece.note.size() > wire::CachedPart::longest_note ||
      saved_ == most_parts_a_recording)
    return arriving_.clear();
  arriving_.push_back(piece);
  if (!piece.is_last) return;
  ++saved_;
  run_task_(store_.save_task(std::exchange(arriving_, {})));
}

void BootCache::release() {
  held_.clear();
  arriving_.clear();
}

}  // namespace sonde
