#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace sonde {

// Values by address range: filled first, then searched. Of overlapping ranges, the one that starts first keeps the part
// that they share.
template <class Value>
class RangeMap {
 public:
  void add(std::uint64_t start, std::uint64_t end, Value value) {
    if (start >= end) return;
    ranges_.push_back({start, end, value});
    is_ordered_ = false;
  }

  // Null if no range holds the address.
  const Value* find(std::uint64_t address) {
    const auto next = first_after(address);
    return next != ranges_.begin() && address < std::prev(next)->end ? &std::prev(next)->value : nullptr;
  }

  // Where the first range after the address starts, or the highest address.
  std::uint64_t next_start(std::uint64_t address) {
    const auto next = first_after(address);
    return next != ranges_.end() ? next->start : UINT64_MAX;
  }

 private:
  struct Range {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    Value value;
  };

  auto first_after(std::uint64_t address) {
    if (!is_ordered_) order();
    return std::ranges::upper_bound(ranges_, address, {}, &Range::start);
  }

  void order() {
    std::ranges::stable_sort(ranges_, {}, &Range::start);
    std::uint64_t reach = 0;
    for (auto& range : ranges_) {
      range.start = std::max(range.start, reach);
      reach = std::max(reach, range.end);
    }
    std::erase_if(ranges_, [](const Range& range) { return range.start >= range.end; });
    is_ordered_ = true;
  }

  std::vector<Range> ranges_;
  bool is_ordered_ = true;
};

}  // namespace sonde
