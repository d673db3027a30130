#include "common/abi/jit_map.hpp"

#include <algorithm>

#include "common/base/text.hpp"

namespace sonde {

std::optional<JitSymbol> parse_jit_line(std::string_view line) {
  if (line.size() > JitSymbol::longest_line) return std::nullopt;
  const auto take_hex = [&line] {
    auto word = take_word(line);
    if (word.starts_with("0x") || word.starts_with("0X")) word.remove_prefix(2);
    return parse_number<std::uint64_t>(word, 16);
  };
  const auto start = take_hex();
  const auto size = take_hex();
  const auto name = trim(line);
  if (!start || !size || *start + *size <= *start || name.empty()) return std::nullopt;
  if (std::ranges::any_of(name, [](unsigned char c) { return c < ' ' && c != '\t'; })) return std::nullopt;
  return JitSymbol{*start, *start + *size, name};
}

std::string jit_map_name(std::int32_t pid) { return "perf-" + std::to_string(pid) + ".map"; }

}  // namespace sonde
