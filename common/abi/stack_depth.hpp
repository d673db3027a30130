#pragma once

#include <algorithm>
#include <cstdint>

// How deep a stack is that its copy does not hold. It travels in bits of a sample's `misc` that the kernel leaves 0.
namespace sonde::stack_depth {

constexpr std::uint32_t unit = 4096;
constexpr unsigned first_bit = 3;
constexpr std::uint32_t most_units = 511;

constexpr std::uint16_t to_misc(std::uint64_t bytes) {
  return static_cast<std::uint16_t>(std::min<std::uint64_t>((bytes + unit - 1) / unit, most_units) << first_bit);
}
constexpr std::uint32_t from_misc(std::uint16_t misc) { return (std::uint32_t{misc} >> first_bit & most_units) * unit; }

}  // namespace sonde::stack_depth
