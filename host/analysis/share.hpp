#pragma once

#include <cstdint>

namespace sonde {

// Shares are counted in millionths, as whole numbers, so that every host rounds alike.
constexpr std::int64_t whole_share = 1'000'000;

// Rounded down.
constexpr std::int64_t share_of(std::uint64_t part, std::uint64_t whole) {
  constexpr std::uint64_t scale = whole_share;
  for (; whole > UINT64_MAX / scale; whole /= 2) part /= 2;
  return whole == 0 ? 0 : static_cast<std::int64_t>(part * scale / whole);
}

// The smallest part that has this share.
constexpr std::uint64_t least_amount(std::int64_t share, std::uint64_t whole) {
  constexpr std::uint64_t scale = whole_share;
  const auto millionths = static_cast<std::uint64_t>(share);
  return whole / scale * millionths + (whole % scale * millionths + scale - 1) / scale;
}

}  // namespace sonde
