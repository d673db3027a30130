#include "common/abi/page_layout.hpp"

#include <algorithm>

#include "common/base/text.hpp"

namespace sonde {
namespace {

// In a line such as "field: local_t commit; offset:8; size:4; signed:1;".
std::uint32_t header_field_number(std::string_view text, std::string_view field, std::string_view key) {
  text.remove_prefix(std::min(text.find(field), text.size()));
  auto line = take_until(text, '\n');
  line.remove_prefix(std::min(line.find(key), line.size()));
  take_until(line, ':');
  return parse_number<std::uint32_t>(trim(take_until(line, ';'))).value_or(0);
}

}  // namespace

std::optional<PageLayout> parse_header_page(std::string_view text) {
  const auto word = header_field_number(text, " commit;", "size:");
  const auto header_size = header_field_number(text, " data;", "offset:");
  const auto page_size = std::uint64_t{header_size} + header_field_number(text, " data;", "size:");
  if ((word != 4 && word != 8) || page_size == 0 || page_size > UINT32_MAX) return std::nullopt;
  return PageLayout{static_cast<WordSize>(word), static_cast<std::uint32_t>(page_size), header_size};
}

}  // namespace sonde
