#pragma once

#include <set>

#include "common/wire/compression.hpp"
#include "common/wire/frame.hpp"
#include "daemon/sources/line_reader.hpp"

namespace sonde {

// Reads modules' symbols from /proc/kallsyms, a piece at a time. They follow the kernel's own, which take a good part
// of a second to get through and cannot be sought past. So between readings it goes ahead to their end, and waits.
class ModuleSymbols {
 public:
  using Names = std::set<std::string, std::less<>>;  // As in their maps.
  struct Piece {
    std::vector<std::pair<std::string, std::vector<wire::Frame>>> finished;  // By module.
    bool is_last = false;
  };

  // It cannot go ahead before a reading has shown how far. Whether to read once only for that.
  void set_measuring(bool measuring) { measuring_ = measuring; }
  // False while read_piece() has work to do even for no module.
  bool is_ready() const { return image_size_ == 0 ? has_measured_ || !measuring_ : offset_ + margin >= image_size_; }

  // A module whose frames would exceed `room` bytes gets none.
  Piece read_piece(const Names& wanted, std::size_t room);
  bool is_among_modules() const { return among_modules_; }
  // The next reading starts over.
  void leave_modules();

 private:
  // More than the reader and the kernel read ahead.
  static constexpr std::uint64_t margin = 12 * 1024;
  void pack(std::size_t room);

  std::optional<LineReader> file_;
  std::uint64_t offset_ = 0;
  std::uint64_t image_size_ = 0;
  bool measuring_ = false;
  bool has_measured_ = false;
  bool among_modules_ = false;

  std::optional<wire::Compressor> compressor_;
  std::string module_;  // The wanted one whose lines are passing.
  std::string lines_;
  std::vector<wire::Frame> frames_;
  std::size_t packed_size_ = 0;
};

}  // namespace sonde
