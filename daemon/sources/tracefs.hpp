#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/abi/page_layout.hpp"
#include "common/base/error.hpp"

namespace sonde {

// The top of tracefs, or one of its instances.
class TraceFolder {
 public:
  explicit TraceFolder(std::string path) : path_{std::move(path)} {}

  const std::string& path() const { return path_; }
  std::string path(std::string_view file) const { return (path_ + '/').append(file); }

  std::optional<std::string> try_read(std::string_view file) const;
  std::string read(std::string_view file) const;

  // Opening with truncation empties the files that hold lists, so `append` exists. False leaves the reason in errno.
  bool try_write(std::string_view file, std::string_view text) const;
  bool try_append(std::string_view file, std::string_view text) const;
  void write(std::string_view file, std::string_view text) const;

 private:
  std::string path_;
};

// Throws if tracefs is not mounted or is closed to us.
TraceFolder find_tracefs();

// Throws unless the kernel's pages are laid out as parse_trace_page expects.
PageLayout checked_page_layout(std::string_view header_page);

// The numbers in per_cpu/cpuN/stats, as the kernel's unsigned long.
std::optional<std::uint64_t> ring_statistic(std::string_view stats, std::string_view name, WordSize word_size);

}  // namespace sonde
