#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <set>

#include "host/code/symbols/elf_file.hpp"
#include "host/code/symbols/search_paths.hpp"

namespace sonde {

struct OpenedElf {
  std::optional<ElfFile> elf;
  std::string flaw;  // Why there is none, as in "it is cut short".
};
// Nothing if no regular file is there.
std::optional<OpenedElf> open_elf_at(const HostPlace& place);

struct WalkLimits {
  std::size_t names = 2'000'000;  // Of files, folders and links.
  // Nearly all of a build tree is named as source code or objects are. Only this many such files are opened.
  std::size_t unlikely_files = 20'000;
};

// The ELF files under a sysroot, whatever their names and places, from one walk that a terminal shows the progress of.
// It opens only regular files, on no file system such as /proc. It follows a link that leads nowhere in the sysroot to
// its place on the host, so a file that it gives must be verified by its ID.
class SysrootIndex {
 public:
  explicit SysrootIndex(const std::string& root, WalkLimits limits = {});

  std::vector<HostPlace> with_build_id(const Bytes& id) const;
  // By the last part of their path, and with the files that could not be read.
  std::vector<HostPlace> named(const std::string& name) const;
  // The first call reads every .dwo file and package.
  std::vector<HostPlace> with_split_unit(std::uint64_t id) const;

  std::size_t elf_files() const { return elf_files_; }
  // What the walk could not see, with the remedy.
  const std::vector<std::string>& gaps() const { return gaps_; }

 private:
  class Walk;
  template <class Key>
  using Places = std::multimap<Key, const HostPlace*>;

  std::deque<HostPlace> places_;
  Places<Bytes> by_build_id_;
  Places<std::string> by_name_;
  std::vector<const HostPlace*> split_files_;
  mutable std::once_flag split_files_read_;
  mutable Places<std::uint64_t> by_split_unit_;
  std::size_t elf_files_ = 0;
  std::vector<std::string> gaps_;
};

// What all the searches of one command share, so that each sysroot is walked at most once.
class SysrootIndexes {
 public:
  const SysrootIndex& of(const std::string& root);
  void mark_useful(const std::string& root);
  // A sysroot that has this build is of use too, though another was quicker or its copy is damaged.
  void mark_sought(const Bytes& build_id);
  // Why the sysroot gave nothing and, `with_gaps`, what its walk could not see. Nothing unless it was walked.
  std::vector<std::string> warnings(const std::string& root, bool with_gaps);

 private:
  std::mutex mutex_;
  std::map<std::string, SysrootIndex> indexes_;
  std::set<std::string> useful_;
  std::set<Bytes> sought_;
};

}  // namespace sonde
