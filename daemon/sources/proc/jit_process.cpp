#include "daemon/sources/proc/jit_process.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "common/abi/jit_map.hpp"
#include "common/base/text.hpp"
#include "daemon/sources/clock.hpp"
#include "daemon/sources/line_reader.hpp"
#include "daemon/sources/same_file.hpp"

namespace sonde {
namespace {

constexpr std::int64_t second_ns = 1'000'000'000;

// Nothing if it has gone.
std::optional<std::int64_t> age_of_process(const std::string& folder) {
  constexpr int fields_before_start = 19;  // After the name, which may hold anything.
  const auto stat = read_file(folder + "/stat").value_or("");
  auto rest = std::string_view{stat}.substr(stat.rfind(')') + 1);
  for (int field = 0; field < fields_before_start; ++field) take_word(rest);
  const auto ticks = parse_number<std::int64_t>(take_word(rest));
  if (!ticks) return std::nullopt;
  return clock_ns(CLOCK_BOOTTIME) - *ticks * (second_ns / ::sysconf(_SC_CLK_TCK));
}

// Some images make /tmp a link. We would follow it from our own root, so that must be the process's too.
File open_tmp_of(const std::string& folder) {
  const bool shares_root = is_same_file(folder + "/root", "/");
  return File::try_open(folder + "/root/tmp", O_PATH | O_DIRECTORY | (shares_root ? 0 : O_NOFOLLOW));
}

// By the name first, since a stat of any other file could wait for a server.
bool holds_open(std::int32_t pid, const std::string& name, const struct stat& file) {
  const auto folder = "/proc/" + std::to_string(pid) + "/fd/";
  return std::ranges::any_of(list_folder(folder), [&](const std::string& descriptor) {
    const auto link = folder + descriptor;
    std::array<char, 4096> target{};
    return ::readlink(link.c_str(), target.data(), target.size() - 1) > 0 &&
           std::string_view{target.data()}.ends_with(name) && leads_to(link, file);
  });
}

}  // namespace

JitProcess::JitProcess(std::int32_t pid, std::uint64_t time_ns, std::uint64_t not_before_ns)
    : pid_{pid}, name_{jit_map_name(pid)} {
  const auto process = "/proc/" + std::to_string(pid);
  const auto status = read_file(process + "/status").value_or("");
  for (auto ids = value_in(status, "Uid"); const auto id = parse_number<uid_t>(take_word(ids));) owners_.push_back(*id);
  folder_ = open_tmp_of(process);
  if (folder_) {
    // The last is the one that it knows itself by.
    for (auto ids = value_in(status, "NSpid"); const auto id = parse_number<std::int32_t>(take_word(ids));)
      name_ = jit_map_name(*id);
  } else {
    folder_ = File::try_open("/tmp", O_PATH | O_DIRECTORY);
  }

  const auto age_ns = age_of_process(process);
  const auto now = static_cast<std::int64_t>(now_ns());
  was_gone_ = !age_ns;
  // One that has gone can only have named its code after it had mapped it.
  const auto began_ns = age_ns ? now - *age_ns : static_cast<std::int64_t>(time_ns);
  const auto not_before = static_cast<std::int64_t>(not_before_ns);
  began_wall_ns_ = wall_ns() - now + (not_before != 0 ? std::max(began_ns, not_before) : began_ns);
  from_ns_ = static_cast<std::uint64_t>(std::max(age_ns ? began_ns - second_ns : 0, not_before));
}

std::string_view JitProcess::fault_of(const struct stat& status) {
  if (!S_ISREG(status.st_mode) || status.st_nlink > 1) return "it is a link, or no regular file";
  if (std::ranges::count(owners_, status.st_uid) == 0) return "neither the process's user nor root is known to own it";
  // Files are dated by a coarse clock, and on some file systems in seconds. A board without a battery may boot into a
  // time before a file of its last boot.
  const auto written_ns = as_ns(status.st_mtim);
  const auto slack_ns = status.st_mtim.tv_nsec == 0 ? 2 * second_ns : second_ns / 50;
  const bool is_stale = written_ns < began_wall_ns_ - slack_ns || written_ns > wall_ns() + 2 * second_ns;
  if (!is_stale) return "";
  // A step of the clock misdates a sound file. The descriptors are searched once for each version of it.
  const std::pair<std::uint64_t, std::int64_t> version{status.st_ino, written_ns};
  if (std::exchange(misdated_, version) != version) is_held_ = holds_open(pid_, name_, status);
  return is_held_ ? "" : "it was not written in the life of that process, or the clock has been stepped since";
}

void JitProcess::look() {
  struct stat status {};
  const bool is_there = folder_ && ::fstatat(folder_.descriptor(), name_.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0;
  if (is_there && (!file_ || status.st_ino != inode_)) {
    refusal_ = fault_of(status);
    File file = refusal_.empty() ? open_same_file(name_, status, folder_.descriptor()) : File{};
    if (refusal_.empty()) refusal_ = file ? fault_of(status) : "sonded cannot open it";
    if (refusal_.empty()) {
      file_ = std::move(file);
      inode_ = status.st_ino;
    }
  }
  if (!file_ || ::fstat(file_.descriptor(), &status) != 0) return;
  const auto size = static_cast<std::uint64_t>(status.st_size);
  if (size != size_ || as_ns(status.st_mtim) != written_ns_) ++changes_;
  size_ = size;
  written_ns_ = as_ns(status.st_mtim);
}

}  // namespace sonde
