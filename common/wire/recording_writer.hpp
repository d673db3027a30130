#pragma once

#include "common/abi/loss.hpp"
#include "common/base/output_file.hpp"
#include "common/wire/messages.hpp"
#include "common/wire/stretch_finder.hpp"

namespace sonde::wire {

// Stores frames as they arrive, and closes the file with an index.
class RecordingWriter {
 public:
  // The most that the index adds to a file of `file_size` bytes, but for its stretches.
  static std::size_t index_size_bound(std::uint64_t file_size);

  explicit RecordingWriter(const std::string& path) : file_{path} {}
  // Goes on with the recording for `path` that was left at `left_at`. Show it that file's frames with adopt(). What
  // follows the last of them stays until the first write.
  RecordingWriter(const std::string& path, const std::string& left_at) : file_{path, left_at}, has_tail_{true} {}
  void adopt(const Frame& frame, std::uint64_t offset);

  // Returns the bytes that it wrote, which last until the next call.
  ByteView write(const Frame& frame);
  // A file that was at the path is replaced only now, and only by a recording that ended.
  void close();

  // The bytes that the device leaves for round trips. The index's stretches get what those do not take.
  void set_spare_room(std::uint64_t room) { spare_room_ = room; }

  std::function<void()> sync_task() { return file_.sync_task(); }

  bool is_plain_file() const { return file_.is_plain_file(); }
  const std::optional<Description>& description() const { return description_; }
  // Of the last numbered frame.
  std::uint64_t sequence() const { return sequence_; }
  // It has its End and its index.
  bool is_closed() const { return closed_; }
  bool started() const { return started_; }
  const std::optional<End>& end() const { return end_; }
  const Totals& totals() const { return position_.totals; }
  const LossFigures& losses() const { return losses_; }
  std::uint64_t size() const { return position_.offset; }
  std::uint64_t round_trip_bytes() const { return round_trip_bytes_; }
  // Where the frames are now.
  const std::string& path() const { return file_.current_path(); }

 private:
  static constexpr std::uint64_t first_index_spacing = 1 << 20;

  ByteView put(const Frame& frame);
  void note(const Frame& frame);
  void add_index_entry();
  std::uint64_t room_for_stretches() const;

  OutputFile file_;
  Bytes buffer_;
  IndexEntry position_;
  LossFigures losses_;
  Index index_;
  StretchFinder stretches_;
  std::uint64_t spare_room_ = 0;
  std::uint64_t index_spacing_ = first_index_spacing;
  bool has_tail_ = false;
  std::optional<Description> description_;
  std::uint64_t sequence_ = 0;
  std::uint64_t round_trip_bytes_ = 0;
  bool started_ = false;
  bool closed_ = false;
  std::optional<End> end_;
};

}  // namespace sonde::wire
