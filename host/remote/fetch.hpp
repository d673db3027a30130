#pragma once

#include "common/base/output_file.hpp"
#include "host/formats/input.hpp"
#include "host/remote/file_cache.hpp"
#include "host/remote/request.hpp"

namespace sonde {

struct SampledFile {
  Bytes build_id;    // Or a FileIdentity. Empty if unknown.
  std::string path;  // On the device. Only for messages.
};

// The files that samples lie in, and all that a copied stack or a data address could lead to: those that were mapped
// in its process at the time. Reads `input` to its end.
std::vector<SampledFile> sampled_files(Input& input);

// --fetch and --no-fetch.
void add_fetch_options(std::vector<Option>& options, FetchChoice& choice);
// Whether files are wanted and have a place to go. If they have none, it throws if they were asked for, and else warns.
bool can_fetch(FetchChoice choice, const Warn& warn);

// How one or more fetches went.
struct FetchOutcome {
  void add(const FetchOutcome& other);
  // The totals and the reasons for what failed, in a few lines that hold text from the device. A fetch that nobody
  // asked for says only what is news.
  std::vector<std::string> summary(FetchChoice choice) const;

  std::string root;
  std::size_t fetched = 0;
  std::uint64_t bytes = 0;
  std::set<Bytes> cached;
  std::map<std::string, std::set<std::string>> failures;  // The paths, by the reason.
  bool host_failed = false;                               // The device sent a file that could not be stored here.
};

// Brings files from a device into the cache. A file's place there follows from the ID that we asked for, and it gets
// there only when it is whole and has that ID. One that fails costs no other.
class FileFetch {
 public:
  static constexpr std::uint64_t most_bytes = std::uint64_t{8} << 30;

  FileFetch(std::string root, const std::vector<SampledFile>& files);

  // For the files that the cache still lacks. One that has come in part starts over.
  wire::Fetch request();
  // Throws if the piece is not the one that is due.
  void take(const wire::FilePiece& piece);
  // All that have not come fail for this reason.
  void give_up(const std::string& reason);
  bool ended() const { return next_ == wanted_.size(); }

  std::string progress() const;
  const FetchOutcome& outcome() const { return outcome_; }

 private:
  void store(const wire::FilePiece& piece);
  void finish_file(const std::string& failure);

  FileCache cache_;
  std::vector<SampledFile> wanted_;
  std::size_t next_ = 0;
  FetchOutcome outcome_;

  // The file that is coming.
  std::optional<OutputFile> file_;
  std::uint64_t file_size_ = 0;
  std::uint64_t file_bytes_ = 0;
  std::string failure_;  // The rest of it is dropped.
};

}  // namespace sonde
