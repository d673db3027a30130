#pragma once

#include "common/wire/control.hpp"
#include "daemon/sources/kept_files.hpp"

namespace sonde {

// Answers a Fetch from the files that a recording kept, a piece at a time.
class FileSender {
 public:
  explicit FileSender(KeptFiles files) : files_{std::move(files)} {}

  // Drops what an earlier call asked for. Throws if it asks for too many.
  void begin(wire::Fetch fetch);
  // Nothing when all is sent.
  std::optional<wire::Frame> next_frame();

 private:
  wire::FilePiece read_piece(const Bytes& build_id) const;

  KeptFiles files_;
  wire::Compressor compressor_{wire::Effort::dense};
  std::vector<Bytes> wanted_;
  std::size_t next_ = 0;
  std::uint64_t offset_ = 0;
};

}  // namespace sonde
