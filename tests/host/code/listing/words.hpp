#pragma once

#include <algorithm>
#include <string_view>

namespace sonde::test {

inline bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

inline bool starts_with_any(std::string_view word, std::initializer_list<std::string_view> stems) {
  return std::ranges::any_of(stems, [&](std::string_view stem) { return word.starts_with(stem); });
}

}  // namespace sonde::test
