#pragma once

#include <string_view>

#include "host/model/device.hpp"

namespace sonde {

constexpr std::uint32_t smallest_cache_line = 8;
constexpr std::uint32_t largest_cache_line = 4096;

// The size of the device's cache lines.
struct LineSize {
  enum class Origin : std::uint8_t { recording, option, assumed };

  std::uint32_t bytes = 0;
  Origin origin = Origin::assumed;
};

std::string_view name_of(LineSize::Origin origin);

// `option` is a power of two within those bounds.
LineSize choose_line_size(const Device& device, std::optional<std::uint32_t> option);

}  // namespace sonde
