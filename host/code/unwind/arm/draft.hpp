#pragma once

#include <vector>

#include "host/code/unwind/arm/code_table.hpp"

namespace sonde::arm {

// What has been read of one function so far. It shows in the code table at once, and can be taken back.
class Draft {
 public:
  enum class Arrival : std::uint8_t {
    new_ground,  // Or known ground, in a state that is worth carrying on.
    nothing_new,
    known_code,  // Settled earlier, with a frame that fits.
    function_start,
    conflict,
  };
  struct Mark {
    std::size_t nodes = 0;
    std::size_t changes = 0;
    std::size_t data = 0;
    std::size_t callees = 0;
  };

  explicit Draft(CodeTable& cells) : cells_{cells} {}

  // Notes that a path reaches an instruction, and leaves in `state` what holds for all such paths.
  Arrival arrive(std::uint32_t pointer, std::uint32_t size, FrameState& state);
  void mark_data(std::uint32_t address, std::uint32_t size);
  // False if no function can start there.
  bool add_callee(std::uint32_t pointer);

  Mark mark() const { return {nodes_.size(), changes_.size(), data_.size(), callees_.size()}; }
  void go_back(Mark mark);
  // Settles all instructions, and appends the functions that they call and that were not known.
  void commit(std::vector<std::uint32_t>& callees);

 private:
  struct Node {
    Cell* cell = nullptr;
    Cell* second_half = nullptr;
    FrameState state;
  };
  struct Change {
    std::size_t node = 0;
    FrameState earlier;
  };
  Arrival add(Cell& cell, std::uint32_t pointer, std::uint32_t size, const FrameState& state);

  CodeTable& cells_;
  std::vector<Node> nodes_;
  std::vector<Change> changes_;
  std::vector<Cell*> data_;
  std::vector<std::uint32_t> callees_;
};

}  // namespace sonde::arm
