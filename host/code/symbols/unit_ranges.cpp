#include "host/code/symbols/unit_ranges.hpp"

#include <algorithm>

namespace sonde {

std::vector<UnitRange> read_unit_ranges(ByteView aranges, std::endian order) {
  std::vector<UnitRange> ranges;
  for (Cursor lists{aranges, order}; !lists.rest().empty();) {
    const std::size_t left_at_start = lists.rest().size();
    std::uint64_t size = lists.u32();
    const bool is_wide = size == UINT32_MAX;
    if (is_wide) size = lists.u64();
    Cursor in{lists.take(size), order};
    const auto version = in.u16();
    const std::uint64_t unit = is_wide ? in.u64() : in.u32();
    const std::size_t width = in.u8();
    const auto segment_width = in.u8();
    if (!in.ok() || version != 2 || (width != 4 && width != 8) || segment_width != 0) return {};

    const std::size_t header_size = left_at_start - lists.rest().size() - in.rest().size();
    in.take(-header_size % (2 * width));
    const auto address = [&] { return width == 8 ? in.u64() : std::uint64_t{in.u32()}; };
    while (in.ok() && !in.rest().empty()) {
      const auto start = address();
      const auto length = address();
      if (length != 0) ranges.push_back({unit, start, start + length});
    }
    if (!in.ok()) return {};
  }
  std::ranges::stable_sort(ranges, {}, &UnitRange::unit);
  return ranges;
}

}  // namespace sonde
