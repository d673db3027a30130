#pragma once

#include <variant>

#include "daemon/sources/source.hpp"

namespace sonde {

// What a queue yields. A Frame is encoded already.
using QueueItem = std::variant<wire::Block, wire::Loss, wire::Watermark, wire::Frame>;

// Makes the frames of one file from a capture, be it for a link, a disk or a snapshot: the one place where frames are
// numbered, a size limit is kept, and what was recorded and lost is summed for the End.
class Sequencer {
 public:
  // It opens with the description, twice: damage to a single copy would make the rest of a file unreadable.
  Sequencer(const wire::Description& description, Metadata metadata);
  Sequencer(const Sequencer&) = delete;
  Sequencer& operator=(const Sequencer&) = delete;

  Metadata& metadata() { return metadata_; }
  // A piece of the next job. False if there is none, and only then may blocks follow, which cannot be read without.
  bool put_metadata();
  // False if there is no room. The file is full from then on: it takes no more metadata, and any item or frame is taken
  // to be a closing one, whose room was set aside.
  bool put(const QueueItem& item);
  void put_closing(wire::Frame frame);
  void put_end(std::uint64_t time_ns, const std::string& reason);

  bool is_full() const { return is_full_; }
  std::size_t waiting_size() const { return waiting_size_; }
  Frames take();

 private:
  bool admit(wire::Frame frame);

  Metadata metadata_;
  bool is_full_ = false;
  std::uint64_t sequence_ = 0;
  wire::Totals totals_;
  Frames waiting_;
  std::size_t waiting_size_ = 0;
};

}  // namespace sonde
