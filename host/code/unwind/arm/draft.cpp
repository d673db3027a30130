#include "host/code/unwind/arm/draft.hpp"

namespace sonde::arm {
namespace {

constexpr std::size_t most_instructions = 1 << 18;  // In one function.
constexpr std::size_t most_changes = 1 << 20;

}  // namespace

Draft::Arrival Draft::arrive(std::uint32_t pointer, std::uint32_t size, FrameState& state) {
  Cell* cell = cells_.at(pointer);
  if (cell->kind == Cell::Kind::unexplored) {
    return cell->starts_function && !nodes_.empty() ? Arrival::function_start : add(*cell, pointer, size, state);
  }
  if (cell->holds(Cell::Kind::settled, pointer)) {
    return cells_.shape_of(*cell).agrees_with(state) ? Arrival::known_code : Arrival::conflict;
  }
  if (!cell->holds(Cell::Kind::tentative, pointer)) return Arrival::conflict;
  FrameState& known = nodes_[cell->index].state;
  if (known == state) return Arrival::nothing_new;
  if (!known.agrees_with(state) || changes_.size() == most_changes) return Arrival::conflict;
  changes_.push_back({cell->index, known});
  const bool lost_something = known.join(state);
  state = known;
  return lost_something ? Arrival::new_ground : Arrival::nothing_new;
}

Draft::Arrival Draft::add(Cell& cell, std::uint32_t pointer, std::uint32_t size, const FrameState& state) {
  if (nodes_.size() == most_instructions) return Arrival::conflict;
  Cell* second_half = size == 4 ? &cell + 1 : nullptr;
  if (second_half != nullptr) {
    if (second_half->kind != Cell::Kind::unexplored || second_half->starts_function) return Arrival::conflict;
    second_half->kind = Cell::Kind::inside;
  }
  cell.kind = Cell::Kind::tentative;
  cell.is_thumb = set_of(pointer) == InstructionSet::thumb;
  cell.calls = cell.jumps_blindly = false;
  cell.index = static_cast<std::uint32_t>(nodes_.size()) & Cell::index_mask;
  nodes_.push_back({&cell, second_half, state});
  return Arrival::new_ground;
}

void Draft::mark_data(std::uint32_t address, std::uint32_t size) {
  for (auto at = without_thumb_bit(address); at < address + size; at += 2) {
    Cell* cell = cells_.at(at);
    if (cell == nullptr || cell->kind != Cell::Kind::unexplored || cell->starts_function) continue;
    cell->kind = Cell::Kind::data;
    data_.push_back(cell);
  }
}

bool Draft::add_callee(std::uint32_t pointer) {
  const Cell* cell = cells_.at(pointer);
  if (cell == nullptr || cell->kind == Cell::Kind::inside) return false;
  if (!cell->starts_function) callees_.push_back(pointer);
  return true;
}

void Draft::go_back(Mark mark) {
  for (; changes_.size() > mark.changes; changes_.pop_back()) {
    nodes_[changes_.back().node].state = changes_.back().earlier;
  }
  for (; nodes_.size() > mark.nodes; nodes_.pop_back()) {
    nodes_.back().cell->kind = Cell::Kind::unexplored;
    if (nodes_.back().second_half != nullptr) nodes_.back().second_half->kind = Cell::Kind::unexplored;
  }
  for (; data_.size() > mark.data; data_.pop_back()) data_.back()->kind = Cell::Kind::unexplored;
  callees_.resize(mark.callees);
}

void Draft::commit(std::vector<std::uint32_t>& callees) {
  for (const Node& node : nodes_) cells_.settle(*node.cell, node.state);
  for (const auto pointer : callees_) {
    Cell& cell = *cells_.at(pointer);
    if (cell.starts_function) continue;
    cell.starts_function = true;
    callees.push_back(pointer);
  }
  nodes_.clear();
  changes_.clear();
  data_.clear();
  callees_.clear();
}

}  // namespace sonde::arm
