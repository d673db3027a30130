#pragma once

#include <unordered_map>
#include <vector>

#include "host/code/unwind/arm/frame_state.hpp"
#include "host/code/unwind/arm/program_text.hpp"

namespace sonde::arm {

// What has been learnt about one halfword of code.
struct Cell {
  enum class Kind : std::uint8_t {
    unexplored,
    tentative,  // An instruction of the function being explored. `index` is the explorer's.
    settled,    // An instruction. `index` is that of its shape.
    inside,     // The second half of an instruction.
    data,
  };
  static constexpr std::uint32_t index_mask = (1 << 24) - 1;

  std::uint32_t index : 24 = 0;
  Kind kind : 3 = Kind::unexplored;
  bool is_thumb : 1 = false;
  bool starts_function : 1 = false;
  bool starts_entry : 1 = false;  // Of .ARM.exidx, so no function runs on into it.
  bool calls : 1 = false;
  bool jumps_blindly : 1 = false;  // To a place that the code does not show.

  bool holds(Kind wanted, std::uint32_t pointer) const { return kind == wanted && is_thumb == (pointer % 2 != 0); }
};

// A cell for each halfword of a program's text, and the shapes of frame that its instructions share.
class CodeTable {
 public:
  explicit CodeTable(const ProgramText& text);

  // Null outside the code. The Thumb bit is ignored.
  Cell* at(std::uint32_t pointer);
  const Cell* at(std::uint32_t pointer) const { return const_cast<CodeTable*>(this)->at(pointer); }
  std::size_t size() const { return cells_.size(); }

  void settle(Cell& cell, const FrameState& state);
  const FrameState& shape_of(const Cell& cell) const { return shapes_[cell.index]->first; }
  const std::optional<FrameLayout>& layout_of(const Cell& cell) const { return shapes_[cell.index]->second.layout; }

 private:
  struct Stretch {
    std::uint32_t address = 0;
    std::size_t first_cell = 0;
    std::size_t cells = 0;
  };
  struct Hash {
    std::size_t operator()(const FrameState& state) const { return state.hash(); }
  };
  struct Shape {
    std::uint32_t index = 0;
    std::optional<FrameLayout> layout;
  };
  using Shapes = std::unordered_map<FrameState, Shape, Hash>;
  std::uint32_t index_of(const FrameState& shape);

  std::vector<Stretch> stretches_;
  std::vector<Cell> cells_;
  Shapes by_shape_;
  std::vector<const Shapes::value_type*> shapes_;
  std::uint32_t last_shape_ = 0;
};

}  // namespace sonde::arm
