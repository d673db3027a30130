#include "host/code/unwind/arm/explorer.hpp"

#include "host/code/unwind/arm/jump_table.hpp"

namespace sonde::arm {
namespace {

constexpr std::size_t most_instructions = 1 << 18;  // In one function.
constexpr std::size_t most_changes = 1 << 20;

// Compiled code takes about two.
constexpr std::uint64_t most_steps_a_halfword = 32;

bool is_call(const ArmInstruction& instruction) {
  return instruction.operation == Operation::call || instruction.operation == Operation::call_register;
}

// False if the system call does not come back. Its number is in r7 (arch/arm/tools/syscall.tbl).
bool make_system_call(FrameState& state) {
  constexpr std::uint32_t exit = 1, sigreturn = 119, clone = 120, rt_sigreturn = 173, clone3 = 435;
  const auto is = [&](std::uint32_t number) { return state[7] == RegisterValue::constant(number); };
  state[0] = {};
  if (is(clone) || is(clone3)) state.follows_clone = true;
  return !is(exit) && !is(sigreturn) && !is(rt_sigreturn);
}

}  // namespace

FunctionDraft::Arrival FunctionDraft::arrive(std::uint32_t pointer, std::uint32_t size, FrameState& state,
                                             bool is_certain) {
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
  // Assembly that never returns, as longjmp, may reach one place with two frames. Then neither is known to hold.
  const bool may_join = known.agrees_with(state) || (is_certain && known.is_thread_entry == state.is_thread_entry);
  if (!may_join || changes_.size() == most_changes) return Arrival::conflict;
  changes_.push_back({cell->index, known});
  const bool lost_something = known.join(state);
  state = known;
  return lost_something ? Arrival::new_ground : Arrival::nothing_new;
}

FunctionDraft::Arrival FunctionDraft::add(Cell& cell, std::uint32_t pointer, std::uint32_t size,
                                          const FrameState& state) {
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

void FunctionDraft::mark_data(std::uint32_t address, std::uint32_t size) {
  for (auto at = without_thumb_bit(address); at < address + size; at += 2) {
    Cell* cell = cells_.at(at);
    if (cell == nullptr || cell->kind != Cell::Kind::unexplored || cell->starts_function) continue;
    cell->kind = Cell::Kind::data;
    data_.push_back(cell);
  }
}

bool FunctionDraft::add_callee(std::uint32_t pointer) {
  const Cell* cell = cells_.at(pointer);
  if (cell == nullptr || cell->kind == Cell::Kind::inside) return false;
  if (!cell->starts_function) callees_.push_back(pointer);
  return true;
}

void FunctionDraft::go_back(Mark mark) {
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

void FunctionDraft::commit(std::vector<std::uint32_t>& callees) {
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

Explorer::Explorer(const ProgramText& text, CodeTable& cells)
    : text_{text}, cells_{cells}, draft_{cells}, steps_left_{most_steps_a_halfword * (cells.size() + 1024)} {}

bool Explorer::explore(const Hypothesis& hypothesis, std::vector<std::uint32_t>& callees) {
  Evidence best =
      try_paths({hypothesis.pointer, hypothesis.state}, hypothesis.is_certain ? Trial::certain : Trial::from_start);
  for (;;) {
    for (const Path& path : new_doubts_) doubts_.emplace(path.pointer, path.state);
    new_doubts_.clear();
    if (doubts_.empty()) break;
    const auto next = doubts_.extract(doubts_.begin());
    best = std::max(best, try_doubtful({next.key(), next.mapped()}));
  }
  if (best < hypothesis.needed || is_exhausted()) {
    draft_.go_back({});
    return false;
  }
  draft_.commit(callees);
  return true;
}

Evidence Explorer::try_doubtful(const Path& path) {
  const Cell* cell = cells_.at(path.pointer);
  if (cell == nullptr || cell->starts_entry) return Evidence::refuted;
  const auto mark = draft_.mark();
  const Evidence evidence = try_paths(path, Trial::doubtful);
  if (evidence != Evidence::framed || !jumped_blindly_) return evidence;
  // A function that only jumps through a pointer contradicts no frame. See whether it can stand by itself.
  draft_.go_back(mark);
  const bool stands_alone = try_paths({path.pointer, FrameState::at_call()}, Trial::from_start) == Evidence::proven;
  draft_.go_back(mark);
  new_doubts_.clear();
  return stands_alone ? Evidence::refuted : try_paths(path, Trial::doubtful);
}

Evidence Explorer::try_paths(const Path& first, Trial trial) {
  const auto mark = draft_.mark();
  trial_ = trial;
  evidence_ = Evidence::none;
  jumped_blindly_ = false;
  paths_.assign(1, first);
  while (!paths_.empty()) {
    const Path path = paths_.back();
    paths_.pop_back();
    if (walk(path) || trial == Trial::certain) continue;
    draft_.go_back(mark);
    new_doubts_.clear();
    return Evidence::refuted;
  }
  return evidence_;
}

// A run of instructions under one condition and its opposite is followed in two states, which are joined at its end.
bool Explorer::walk(Path path) {
  FrameState& state = path.state;
  std::optional<FrameState> otherwise;
  std::uint8_t held = always;  // The condition under which `state` holds, while there is another.
  IfThenBlock block;
  for (auto pointer = path.pointer;;) {
    const ArmInstruction instruction = text_.instruction_at(pointer);
    if (instruction.operation == Operation::invalid || steps_left_ == 0) return false;
    --steps_left_;
    const bool in_block = block.is_active();
    const auto condition = in_block ? block.next_condition() : instruction.condition;
    if (otherwise && condition / 2 != held / 2) state.join(*std::exchange(otherwise, std::nullopt));

    Step next = Step::goes_on;
    if (otherwise) {
      FrameState both = state;
      both.join(*otherwise);
      next = arrive(instruction, pointer, both, true);
    } else {
      next = arrive(instruction, pointer, state, in_block);
    }
    if (next != Step::goes_on) return next == Step::ends;

    if (condition != always && !otherwise)
      otherwise = state;
    else if (otherwise && condition != held)
      std::swap(state, *otherwise);
    held = condition;
    if (instruction.operation == Operation::if_then) block.start(instruction.value);
    next = step(instruction, pointer, state);
    if (next == Step::contradicts && trial_ != Trial::certain) return false;
    if (next != Step::goes_on) {
      if (!otherwise) return true;
      state = *std::exchange(otherwise, std::nullopt);
    }
    pointer += instruction.size;
  }
}

Explorer::Step Explorer::arrive(const ArmInstruction& instruction, std::uint32_t pointer, FrameState& state,
                                bool in_run) {
  // The thread that clone() makes has no caller, and shows it by not keeping the link register.
  if (is_call(instruction) && state.follows_clone && !state.link_outlasts_call()) state = FrameState::at_thread_entry();
  switch (draft_.arrive(pointer, instruction.size, state, trial_ == Trial::certain)) {
    case FunctionDraft::Arrival::new_ground:
      return Step::goes_on;
    case FunctionDraft::Arrival::nothing_new:
      return in_run ? Step::goes_on : Step::ends;
    case FunctionDraft::Arrival::known_code:
      if (state.layout()) note(Evidence::proven);
      return Step::ends;
    case FunctionDraft::Arrival::function_start:
      return state[lr] == RegisterValue::original(lr) ? leave(state) : Step::contradicts;
    default:
      return Step::contradicts;
  }
}

Explorer::Step Explorer::step(const ArmInstruction& instruction, std::uint32_t pointer, FrameState& state) {
  switch (instruction.operation) {
    case Operation::trap:
      return Step::ends;
    case Operation::system_call:
      return make_system_call(state) ? Step::goes_on : Step::ends;
    case Operation::branch:
    case Operation::branch_if_zero:
      paths_.push_back({instruction.value, state});
      return instruction.operation == Operation::branch ? Step::ends : Step::goes_on;
    case Operation::call:
      return draft_.add_callee(instruction.value) ? call(instruction, pointer, state) : Step::contradicts;
    case Operation::call_register:
      return call(instruction, pointer, state);
    case Operation::table_branch:
      return jump(instruction, pointer, {}, state);
    default:
      break;
  }
  const Consequences effect = execute(instruction, pointer, text_, state);
  const auto offset = static_cast<std::int32_t>(state[sp].number);
  const bool frees_too_much = state[sp].is(RegisterValue::Kind::stack) && offset > 0;
  if ((effect.is_absurd || frees_too_much) && trial_ != Trial::certain) return Step::contradicts;
  if (effect.literal) draft_.mark_data(*effect.literal, instruction.bytes);
  return effect.jump ? jump(instruction, pointer, *effect.jump, state) : Step::goes_on;
}

Explorer::Step Explorer::call(const ArmInstruction& instruction, std::uint32_t pointer, FrameState& state) {
  cells_.at(pointer)->calls = true;
  if (!state.is_thread_entry && !state.link_outlasts_call()) return Step::contradicts;
  if (state.is_thread_entry || state.has_saved_link()) note(Evidence::framed);
  state.return_from_call();
  new_doubts_.push_back({pointer + instruction.size, state});
  return Step::ends;
}

Explorer::Step Explorer::jump(const ArmInstruction& instruction, std::uint32_t pointer, RegisterValue target,
                              FrameState& state) {
  if (target == RegisterValue::original(lr)) return leave(state);
  // Before ARMv5, a call through a register is MOV LR, PC and a jump.
  if (state[lr] == RegisterValue::constant(pointer + instruction.size)) return call(instruction, pointer, state);

  if (const auto table = find_jump_table(instruction, pointer, target, state, text_, cells_); !table.targets.empty()) {
    if (steps_left_ < table.targets.size()) return Step::contradicts;
    steps_left_ -= table.targets.size();
    if (!table.is_doubtful) draft_.mark_data(table.address, table.data_bytes);
    for (const auto each : table.targets) (table.is_doubtful ? new_doubts_ : paths_).push_back({each, state});
    return Step::ends;
  }
  // BX PC leads from Thumb to ARM, in a linker's stub or in assembly.
  if (instruction.operation == Operation::exchange && instruction.source == pc) {
    paths_.push_back({target.number, state});
    return Step::ends;
  }
  // Assembly adds to the PC to jump into an unrolled loop, which then follows.
  if (instruction.operation == Operation::add && instruction.source == pc) {
    new_doubts_.push_back({pointer + instruction.size, state});
  }
  if (state[lr] == RegisterValue::original(lr) && state.stack_is_released()) return leave(state);
  const bool pops = instruction.operation == Operation::load && instruction.changes(sp);
  if (pops || !state.layout()) return Step::contradicts;
  cells_.at(pointer)->jumps_blindly = jumped_blindly_ = true;
  if (state.has_saved_link()) note(Evidence::framed);
  return Step::ends;
}

// A return, or a tail call.
Explorer::Step Explorer::leave(const FrameState& state) {
  if (!state.stack_is_released()) return Step::contradicts;
  if (trial_ == Trial::from_start && !state.preserved_are_intact()) return Step::contradicts;
  note(Evidence::proven);
  return Step::ends;
}

}  // namespace sonde::arm
