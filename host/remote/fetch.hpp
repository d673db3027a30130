#pragma once

#include "common/base/output_file.hpp"
#include "common/options/command.hpp"
#include "common/wire/control.hpp"
#include "host/formats/input.hpp"

namespace sonde {

struct SampledFile {
  Bytes build_id;    // Empty if unknown.
  std::string path;  // On the device. Only for messages.
};

// The files that a stack could pass through: all that were mapped as code in a process when it was sampled.
// Reads `input` to its end.
std::vector<SampledFile> sampled_files(Input& input);

Option fetch_option(bool& fetch);
// Throws unless --fetch has a folder for its files, and can read `recording` again to learn which it needs.
void check_fetch(const std::string& recording = "");

// Brings files from a device into a .build-id tree. A file's place there follows from the ID that we asked for, and it
// gets there only when it is whole and has that ID.
class FileFetch {
 public:
  static constexpr std::uint64_t most_bytes = std::uint64_t{8} << 30;

  FileFetch(std::string root, const std::vector<SampledFile>& files);

  // For the files that the tree still lacks. One that has come in part starts over.
  wire::Fetch request();
  // Throws if the piece is not the one that is due, or cannot be stored.
  void take(const wire::FilePiece& piece);
  bool ended() const { return next_ == wanted_.size(); }

  std::string progress() const;
  // The totals, then a line for each file that could not be had. They hold text from the device.
  std::vector<std::string> summary() const;

 private:
  void finish_file(const std::string& failure);

  std::string root_;
  std::vector<SampledFile> wanted_;
  std::size_t next_ = 0;
  std::optional<OutputFile> file_;
  std::uint64_t file_size_ = 0;
  std::uint64_t file_bytes_ = 0;
  std::uint64_t bytes_ = 0;
  std::size_t fetched_ = 0;
  std::size_t cached_ = 0;
  std::vector<std::pair<std::string, std::string>> failures_;  // Path and reason.
};

}  // namespace sonde
