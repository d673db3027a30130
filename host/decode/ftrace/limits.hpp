#pragma once

#include <cstddef>

// Formats and records come from a file, so everything that they can make us do is bounded.
namespace sonde {

// A longer text is cut. The kernel's own limit is about a page.
constexpr std::size_t longest_event_text = std::size_t{1} << 17;

// A print format beyond one of these prints its fields by name.
constexpr std::size_t longest_print_format = std::size_t{1} << 18;
constexpr std::size_t most_expression_nodes = std::size_t{1} << 15;
constexpr int deepest_expression = 200;

// Further names of one print format are not sought in kallsyms.
constexpr int most_symbol_searches = 64;

// A greater width or precision of a conversion counts as this.
constexpr int widest_conversion = 1 << 14;

}  // namespace sonde
