#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/abi/trace_page.hpp"
#include "common/base/error.hpp"

namespace sonde {

// The top of tracefs, or one of its instances.
class TraceFolder {
 public:
  explicit TraceFolder(std::string path) : path_{std::move(path)} {}

  const std::string& path() const { return path_; }
  std::string path(std::string_view file) const { return (path_ + '/').append(file); }

  bool has(std::string_view file) const;
  std::optional<std::string> try_read(std::string_view file) const;
  std::string read(std::string_view file) const;

  // Opening with truncation empties the files that hold lists, so `append` exists. False leaves the reason in errno.
  bool try_write(std::string_view file, std::string_view text) const;
  bool try_append(std::string_view file, std::string_view text) const;
  void write(std::string_view file, std::string_view text) const;
  // Replaces a list. If the kernel refuses the lines together, they are offered one by one.
  bool try_write_lines(std::string_view file, std::string_view lines) const;

 private:
  std::string path_;
};

// Or the same folder in debugfs. Throws if neither is mounted, or it is closed to us. `root` goes before every path.
TraceFolder find_tracefs_under(const std::string& root);
// The same for this device, for the main thread. Where neither is mounted, it mounts one that no other program sees,
// and that goes with this process.
TraceFolder find_tracefs();
// Whether other programs see it too.
bool is_mounted_for_all(const TraceFolder& top);

// Whether a control file such as trace_clock has this word, be it the chosen one, in brackets.
bool lists_name(std::string_view text, std::string_view name);

// Throws unless the kernel's pages are laid out as parse_trace_page expects.
PageLayout checked_page_layout(std::string_view header_page);

// The numbers in per_cpu/cpuN/stats, as the kernel's unsigned long.
std::optional<std::uint64_t> ring_statistic(std::string_view stats, std::string_view name, WordSize word_size);
// The time on the ring's clock, from the same text.
std::optional<std::int64_t> ring_time_ns(std::string_view stats);

}  // namespace sonde
