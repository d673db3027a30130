#pragma once

#include <vector>

#include "common/abi/target.hpp"

namespace sonde {

// A stretch of code, and the offset in .debug_info of the unit that it belongs to.
struct UnitRange {
  std::uint64_t unit = 0;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
};

// Reads .debug_aranges, and sorts it by unit. It gives nothing at all if any of it is damaged or of an unknown form.
std::vector<UnitRange> read_unit_ranges(ByteView aranges, std::endian order);

}  // namespace sonde
