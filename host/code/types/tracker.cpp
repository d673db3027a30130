#include "host/code/types/tracker.hpp"

#include <algorithm>

namespace sonde::types {
namespace {

// After a block's entry has changed this often, what still changes there is given up.
constexpr std::size_t patience = 8;
constexpr std::size_t most_rounds = 64;

void give_up_changes(State& fresh, const State& old) {
  for (std::size_t number = 0; number < isa::register_count; ++number) {
    if (fresh.registers[number] != old.registers[number])
      fresh.registers[number] = TrackedValue::unknown(Untyped::paths_disagree);
  }
  std::erase_if(fresh.slots, [&](const State::Slot& slot) {
    const auto* before = old.slot_at(slot.offset);
    return before == nullptr || *before != slot;
  });
}

}  // namespace

void Tracker::join(State& into, const State& other, bool closes_loop, std::size_t item) {
  const Resolver::Where where{item, other};
  for (std::size_t number = 0; number < isa::register_count; ++number) {
    into.registers[number] = resolver_.joined(into.registers[number], other.registers[number], closes_loop, where);
  }
  for (State::Slot& slot : into.slots) {
    const auto* twin = other.slot_at(slot.offset);
    slot.value = twin != nullptr && twin->size == slot.size
                     ? resolver_.joined(slot.value, twin->value, closes_loop, where)
                     : TrackedValue{};
  }
  std::erase_if(into.slots, [](const State::Slot& slot) { return slot.value == TrackedValue{}; });
}

// In a run of ARM's conditional instructions, the outcomes of the condition are followed apart.
Tracker::Exits Tracker::run_block(const FlowGraph::Block& block, State state, const Visit* visit) {
  std::optional<State> otherwise;
  constexpr unsigned no_condition = 256;
  unsigned condition = no_condition;
  for (std::size_t item = block.first; item < block.end; ++item) {
    const isa::Instruction& instruction = listing_.items[item].instruction;
    const unsigned own = instruction.condition ? *instruction.condition : no_condition;
    const bool goes_on = instruction.may_skip && own != no_condition && (condition ^ own) <= 1;
    if (otherwise && !goes_on) join(state, *std::exchange(otherwise, std::nullopt), false, item);
    if (otherwise && condition != own) std::swap(state, *otherwise);
    interpreter_.learn(item, state);
    if (instruction.may_skip && !otherwise) otherwise = state;
    condition = instruction.sets_flags ? no_condition : own;
    if (visit != nullptr) (*visit)(item, state);
    interpreter_.run(item, state);
  }
  const auto last = block.end - 1;
  const auto flow = listing_.items[last].instruction.flow;
  if (otherwise && (flow == isa::Flow::next || flow == isa::Flow::call)) {
    join(state, *std::exchange(otherwise, std::nullopt), false, last);
  }
  if (otherwise == state) otherwise.reset();
  return {std::move(state), std::move(otherwise)};
}

// A jump that is made with the frame already given back is a call, and leads out of the function.
void Tracker::join_computed_jumps() {
  std::optional<State> all;
  const auto depth = [&](const State& state) {
    const TrackedValue& stack = state.registers[listing_.convention.stack_pointer];
    return stack.is(TrackedValue::Kind::frame) ? stack.offset : INT64_MIN;
  };
  for (std::size_t block = 0; block < progress_.size(); ++block) {
    const auto& exits = progress_[block].exits;
    if (!graph_.blocks[block].ends_in_computed_jump || !exits || (all && depth(exits->taken) > depth(*all))) continue;
    if (all && depth(exits->taken) == depth(*all)) {
      join(*all, exits->taken, false, graph_.blocks[block].end - 1);
    } else {
      all = exits->taken;
    }
  }
  if (all != after_computed_jump_) jumps_joined_at_ = ++clock_;
  after_computed_jump_ = std::move(all);
}

std::optional<State> Tracker::state_for_orphan(std::size_t block) {
  State blank = interpreter_.blank_state(graph_.blocks[block].first);
  if (!after_computed_jump_) return blank;
  for (std::size_t number = 0; number < isa::register_count; ++number) {
    if (blank.registers[number] != TrackedValue{} &&
        blank.registers[number].offset != after_computed_jump_->registers[number].offset)
      return blank;
  }
  return after_computed_jump_;
}

std::optional<State> Tracker::entry_of(std::size_t block) {
  const FlowGraph::Block& shape = graph_.blocks[block];
  std::optional<State> state;
  if (block == 0) state = interpreter_.state_at_entry();
  if (shape.is_orphan) state = state_for_orphan(block);
  for (const bool closes_loop : {false, true}) {
    for (const FlowGraph::Edge& edge : shape.entries) {
      const auto& exits = progress_[edge.from].exits;
      if (!exits || (edge.from >= block) != closes_loop) continue;
      const State& arriving = exits->skipped && !edge.is_taken ? *exits->skipped : exits->taken;
      if (state) {
        join(*state, arriving, closes_loop, shape.first);
      } else {
        state = arriving;
      }
    }
  }
  return state;
}

bool Tracker::update(std::size_t block) {
  Progress& progress = progress_[block];
  const FlowGraph::Block& shape = graph_.blocks[block];
  const auto is_newer = [&](const FlowGraph::Edge& edge) { return progress_[edge.from].left_at > progress.entered_at; };
  const bool has_news =
      std::ranges::any_of(shape.entries, is_newer) || (shape.is_orphan && jumps_joined_at_ > progress.entered_at);
  if (progress.entry && !has_news) return false;
  progress.entered_at = ++clock_;
  auto entry = entry_of(block);
  if (entry && progress.entry && progress.changes > patience) give_up_changes(*entry, *progress.entry);
  if (!entry || entry == progress.entry) return false;
  ++progress.changes;
  progress.exits = run_block(shape, *entry, nullptr);
  progress.entry = std::move(entry);
  progress.left_at = ++clock_;
  return true;
}

void Tracker::solve() {
  progress_.assign(graph_.blocks.size(), {});
  after_computed_jump_.reset();
  for (std::size_t round = 0; round < most_rounds; ++round) {
    bool has_changed = false;
    bool has_met_orphan = false;
    for (std::size_t block = 0; block < progress_.size(); ++block) {
      if (graph_.blocks[block].is_orphan && !std::exchange(has_met_orphan, true)) join_computed_jumps();
      has_changed = update(block) || has_changed;
    }
    if (!has_changed) return;
  }
  progress_.clear();
}

void Tracker::run(const Visit& visit) {
  if (graph_.blocks.size() <= most_blocks) solve();
  // What was learned about arrays late holds for the earlier code too.
  if (resolver_.stepped_type_count() != 0) solve();
  for (std::size_t block = 0; block < graph_.blocks.size(); ++block) {
    const FlowGraph::Block& shape = graph_.blocks[block];
    const bool is_solved = block < progress_.size() && progress_[block].entry;
    run_block(shape, is_solved ? *progress_[block].entry : interpreter_.blank_state(shape.first), &visit);
  }
}

}  // namespace sonde::types
