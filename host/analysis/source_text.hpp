#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace sonde {

// The lines of the source files that are at hand: at their paths in a sysroot, or else on the host.
class SourceText {
 public:
  static constexpr std::size_t largest_file = 32 << 20;
  static constexpr std::size_t longest_line = 400;  // A longer one is cut.

  explicit SourceText(std::vector<std::string> sysroots) : roots_{std::move(sysroots)} {}

  // Counted from 1, and without its line end.
  std::optional<std::string> line(const std::string& path, std::uint32_t number);

 private:
  struct Lines {
    std::string text;
    std::vector<std::uint32_t> starts;
  };

  std::vector<std::string> roots_;
  std::map<std::string, Lines> files_;
};

}  // namespace sonde
