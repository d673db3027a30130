#pragma once

#include <sys/stat.h>

#include <string>

#include "common/base/file.hpp"

namespace sonde {

// A process with code in anonymous memory, and the /tmp/perf-PID.map that it may write. Anybody can write in /tmp, and
// the daemon can read anything, so the file must show that it is this process's.
class JitProcess {
 public:
  // It had such code at `time_ns`. No file is its own that was last written before `not_before_ns`.
  JitProcess(std::int32_t pid, std::uint64_t time_ns, std::uint64_t not_before_ns);

  // Opens the file if it has appeared or was replaced. One that is deleted stays open.
  void look();
  // Its last look has been taken.
  void leave_folder() { folder_ = {}; }
  bool has_folder() const { return static_cast<bool>(folder_); }

  std::int32_t pid() const { return pid_; }
  bool was_gone() const { return was_gone_; }
  // It took its pid no earlier than this.
  std::uint64_t from_ns() const { return from_ns_; }
  // As the process calls it.
  std::string path() const { return "/tmp/" + name_; }
  const File& file() const { return file_; }
  std::uint64_t size() const { return size_; }
  // How often a look has found the file changed.
  std::uint64_t changes() const { return changes_; }
  // Why the file that is there was not opened. Empty if there is none.
  std::string_view refusal() const { return refusal_; }

 private:
  std::string_view fault_of(const struct stat& status);

  std::int32_t pid_;
  bool was_gone_ = false;
  std::uint64_t from_ns_ = 0;
  std::int64_t began_wall_ns_ = 0;
  std::vector<uid_t> owners_{0};
  std::string name_;
  File folder_;
  File file_;
  std::uint64_t inode_ = 0;
  std::uint64_t size_ = 0;
  std::int64_t written_ns_ = 0;
  std::uint64_t changes_ = 0;
  std::string_view refusal_;
  std::pair<std::uint64_t, std::int64_t> misdated_;  // The inode and date of the last such file,
  bool is_held_ = false;                             // and whether the process had it open.
};

}  // namespace sonde
