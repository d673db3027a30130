#include "host/code/unwind/arm/code_table.hpp"

#include <algorithm>

namespace sonde::arm {
namespace {

constexpr std::size_t most_shapes = 1 << 19;

}  // namespace

CodeTable::CodeTable(const ProgramText& text) {
  std::size_t total = 0;
  for (const auto& region : text.regions()) {
    stretches_.push_back({region.address, total, region.bytes.size() / 2});
    total += stretches_.back().cells;
  }
  cells_.resize(total);
  index_of({});  // Shape 0 tells nothing, and stands for any beyond the limit.
}

Cell* CodeTable::at(std::uint32_t pointer) {
  auto stretch = std::ranges::upper_bound(stretches_, pointer, {}, &Stretch::address);
  if (stretch == stretches_.begin()) return nullptr;
  const std::size_t position = (pointer - (--stretch)->address) / 2;
  return position < stretch->cells ? &cells_[stretch->first_cell + position] : nullptr;
}

void CodeTable::settle(Cell& cell, const FrameState& state) {
  const FrameState shape = state.shape();
  if (shapes_[last_shape_]->first != shape) last_shape_ = index_of(shape);
  cell.kind = Cell::Kind::settled;
  cell.index = last_shape_ & Cell::index_mask;
}

std::uint32_t CodeTable::index_of(const FrameState& shape) {
  if (const auto known = by_shape_.find(shape); known != by_shape_.end()) return known->second.index;
  if (shapes_.size() == most_shapes) return 0;
  const auto index = static_cast<std::uint32_t>(shapes_.size());
  shapes_.push_back(&*by_shape_.emplace(shape, Shape{index, shape.layout()}).first);
  return index;
}

}  // namespace sonde::arm
