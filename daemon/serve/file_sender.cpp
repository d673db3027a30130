#include "daemon/serve/file_sender.hpp"

#include <algorithm>
#include <cerrno>

#include "common/base/error.hpp"
#include "common/options/values.hpp"
#include "common/wire/archive.hpp"

namespace sonde {

void FileSender::begin(wire::Fetch fetch) {
  if (fetch.build_ids.size() > wire::Fetch::most_files) {
    throw SetupError{"the host asked for too many files", "keep to " + std::to_string(wire::Fetch::most_files)};
  }
  wanted_ = std::move(fetch.build_ids);
  next_ = 0;
  offset_ = 0;
}

std::optional<wire::Frame> FileSender::next_frame() {
  if (has_sent_all()) return std::nullopt;
  const auto piece = read_piece(wanted_[next_]);
  offset_ += piece.data.size();
  if (!piece.failure.empty() || offset_ == piece.file_size) {
    ++next_;
    offset_ = 0;
  }
  return wire::encode(piece, compressor_);
}

wire::FilePiece FileSender::read_piece(const Bytes& build_id) const {
  constexpr std::uint64_t piece_size = 60'000;
  const auto failure = [&](std::string text) { return wire::FilePiece{build_id, 0, {}, std::move(text)}; };
  const auto* kept = files_.find(build_id);
  if (kept == nullptr) {
    return failure(files_.is_full() ? "sonded could not hold so many files open" : why_missing_);
  }
  if (kept->was_dropped()) {
    return failure("it was deleted, and sonded holds at most " + size_text(KeptFiles::most_deleted_bytes) +
                   " of such files");
  }
  if (kept->size > wire::Fetch::largest_file) return failure("it exceeds " + size_text(wire::Fetch::largest_file));
  Bytes data(static_cast<std::size_t>(std::min(piece_size, kept->size - offset_)));
  const auto size = kept->file.read_at(offset_, data);
  if (!size) return failure("sonded cannot read it: " + error_text(errno));
  if (*size != data.size() || !kept->is_unchanged()) return failure("it was written over after it was mapped");
  return {build_id, kept->size, std::move(data), ""};
}

}  // namespace sonde
