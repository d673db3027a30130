#pragma once

#include "common/wire/control.hpp"
#include "daemon/sources/kept_files.hpp"

namespace sonde {

// Answers a Fetch from the files that were kept for it, a piece at a time.
class FileSender {
 public:
  // `why_missing` is the answer for any other file.
  FileSender(KeptFiles files, std::string_view why_missing) : files_{std::move(files)}, why_missing_{why_missing} {}

  // Drops what an earlier call asked for. Throws if it asks for too many.
  void begin(wire::Fetch fetch);
  // Nothing when all is sent.
  std::optional<wire::Frame> next_frame();
  bool has_sent_all() const { return next_ == wanted_.size(); }

 private:
  wire::FilePiece read_piece(const Bytes& build_id) const;

  KeptFiles files_;
  std::string why_missing_;
  wire::Compressor compressor_{wire::Effort::dense};
  std::vector<Bytes> wanted_;
  std::size_t next_ = 0;
  std::uint64_t offset_ = 0;
};

}  // namespace sonde
