#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// /tmp/perf-PID.map, in which a JIT compiler names its code.
namespace sonde {

struct JitSymbol {
  static constexpr std::size_t longest_line = 4096;
  static constexpr std::uint64_t largest_map = 16 << 20;  // Of a larger file, only the end is read.

  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::string_view name;
};

// "START SIZE NAME", with the numbers in hex. Nothing for any other line.
std::optional<JitSymbol> parse_jit_line(std::string_view line);

// "perf-PID.map".
std::string jit_map_name(std::int32_t pid);

// Whether a map of that name is memory with no file on any disk. Some compilers map it twice, through a memfd.
inline bool is_jit_memory(std::string_view path) {
  return path.empty() || path.starts_with("//anon") || path.starts_with("[anon") || path.starts_with("[heap]") ||
         path.starts_with("/memfd:") || path.starts_with("/dev/zero") || path.starts_with("/anon_hugepage");
}

}  // namespace sonde
