#pragma once

#include <optional>
#include <string_view>

#include "common/abi/target.hpp"

namespace sonde {

// What events/header_page says of the kernel, whose word may be wider than its recorder's.
struct PageLayout {
  WordSize word_size = WordSize::bits32;
  std::uint32_t page_size = 0;
  std::uint32_t header_size = 0;  // Where the events begin.
};
std::optional<PageLayout> parse_header_page(std::string_view text);

}  // namespace sonde
