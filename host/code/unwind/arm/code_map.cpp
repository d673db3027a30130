#include "host/code/unwind/arm/code_map.hpp"

#include <elf.h>

#include "host/code/unwind/arm/code_table.hpp"
#include "host/code/unwind/arm/explorer.hpp"

namespace sonde::arm {
namespace {

class Surveyor {
 public:
  Surveyor(const ProgramText& text, CodeTable& cells) : text_{text}, cells_{cells}, explorer_{text, cells} {}

  // An entry of .ARM.exidx opens with the address of a function, as a 31-bit offset. It has no Thumb bit.
  void mark_table_entries(const ElfRange& index, std::endian order) {
    for (std::size_t at = 0; at + 8 <= index.bytes.size(); at += 8) {
      Cell* cell = cells_.at(prel31(index.address + at, load<std::uint32_t>(&index.bytes[at], order)));
      if (cell != nullptr) cell->starts_entry = true;
    }
  }

  void add_symbol(const ElfFunction& function) {
    // The cold part of a function is jumped to with the frame of the rest.
    if (function.name.find(".cold") != std::string::npos) return;
    const auto pointer = static_cast<std::uint32_t>(function.address) | (function.is_thumb ? 1 : 0);
    Cell* cell = cells_.at(pointer);
    if (cell == nullptr || cell->starts_function) return;
    cell->starts_function = true;
    functions_.push_back(pointer);
  }

  // Older linkers give a library the address of its first function, which is an ordinary one.
  void explore_program_entry(std::uint32_t pointer) {
    starts_.push_back(without_thumb_bit(pointer));
    if (!is_unexplored(pointer) || explore({pointer, FrameState::at_call()})) return;
    explore({pointer, FrameState::at_thread_entry(), Evidence::framed, true});
  }

  // Those that are named or called, and all that they call in turn.
  void explore_functions(bool are_certain) {
    while (!functions_.empty()) {
      const auto pointer = functions_.back();
      functions_.pop_back();
      if (!is_unexplored(pointer) || explore({pointer, FrameState::at_call()})) continue;
      if (explore({pointer, FrameState::with_link_pushed(), Evidence::proven})) continue;
      if (are_certain) explore({pointer, FrameState::at_call(), Evidence::none, true});
    }
  }

  // What is left is reached only through pointers: callbacks, methods, computed gotos and exception handlers.
  void fill_gaps(const ProgramText::Region& region) {
    Neighbour before;
    const auto end = region.address + static_cast<std::uint32_t>(region.bytes.size());
    for (auto address = region.address; address < end && !explorer_.is_exhausted(); address += 2) {
      const Cell& cell = *cells_.at(address);
      if (cell.starts_function || cell.starts_entry) before = {.is_thumb = before.is_thumb};
      if (cell.kind == Cell::Kind::unexplored) {
        if (const auto size = padding_at(address, before.is_thumb); size != 0) {
          address += size - 2;
          continue;
        }
        before.is_adjacent = guess_at(address, before);
        explore_functions(false);
      }
      if (cell.kind != Cell::Kind::settled) continue;
      before.is_thumb = cell.is_thumb;
      before.is_adjacent = true;
      before.last = &cell;
      if (cell.jumps_blindly || (cell.calls && !has_dispatch_with_frame_of(cell, before))) before.body = &cell;
    }
  }

  // Once all is explored.
  std::vector<std::uint64_t> function_starts() {
    for (const auto& region : text_.regions()) {
      for (std::uint32_t offset = 0; offset + 2 <= region.bytes.size(); offset += 2) {
        const Cell& cell = *cells_.at(region.address + offset);
        if (cell.starts_function || cell.starts_entry) starts_.push_back(region.address + offset);
      }
    }
    return std::move(starts_);
  }

 private:
  // The code before a gap.
  struct Neighbour {
    bool is_thumb = true;
    bool is_adjacent = true;  // Nothing unexplained lies between.
    const Cell* last = nullptr;
    const Cell* body = nullptr;  // Its last instruction that could lead, unseen, to another part of its function.
  };

  bool explore(const Hypothesis& hypothesis) { return explorer_.explore(hypothesis, functions_); }

  // A computed goto tells more than a call does, since it may leave a value in any register.
  bool has_dispatch_with_frame_of(const Cell& call, const Neighbour& before) const {
    return before.body != nullptr && before.body->jumps_blindly &&
           cells_.shape_of(*before.body).agrees_with(cells_.shape_of(call));
  }

  bool is_unexplored(std::uint32_t pointer) const {
    const Cell* cell = cells_.at(pointer);
    return cell != nullptr && cell->kind == Cell::Kind::unexplored;
  }

  std::uint32_t padding_at(std::uint32_t address, bool is_thumb) const {
    if (text_.data_at(address, address % 4 == 0 && !is_thumb ? 4 : 2) == 0) return 2;
    for (const auto pointer : {address, address + 1}) {
      const ArmInstruction instruction = text_.instruction_at(pointer);
      if (instruction.operation == Operation::padding) return instruction.size;
    }
    return 0;
  }

  // Nearly every ARM instruction has the condition "always". In Thumb those bits are a branch, or open a rare kind.
  bool looks_like_arm(std::uint32_t address, bool follows_thumb) const {
    const auto is_plain = [&](std::uint32_t at) {
      return text_.instruction_at(at).operation != Operation::invalid && text_.arm_word_at(at) >> 28 == always;
    };
    // The stub that lets Thumb code jump to an entry of the PLT is just such a branch, after BX PC.
    const ArmInstruction as_thumb = text_.instruction_at(address + 1);
    if (as_thumb.operation == Operation::exchange && as_thumb.source == pc) return false;
    return is_plain(address) && (!follows_thumb || is_plain(address + 4));
  }

  bool guess_at(std::uint32_t address, Neighbour& before) {
    const auto likely = looks_like_arm(address, before.is_thumb) ? address : address + 1;
    const auto own = before.is_thumb ? address + 1 : address;
    const auto starts_function = [&](std::uint32_t pointer) {
      const bool holds = explore({pointer, FrameState::at_call(), Evidence::framed});
      if (!holds) return false;
      before.body = nullptr;
      starts_.push_back(address);
      return true;
    };
    if (starts_function(likely)) return true;
    if (before.body != nullptr) {
      FrameState body = cells_.shape_of(*before.body);
      if (before.body->calls) body.return_from_call();
      if (explore({own, body, before.is_adjacent ? Evidence::framed : Evidence::proven})) return true;
    }
    if (!before.is_adjacent) return false;
    // The function's computed goto may still lie ahead.
    if (before.last != nullptr && explore({own, cells_.shape_of(*before.last), Evidence::proven})) return true;
    return starts_function(likely ^ 1) || explore({likely, FrameState::with_link_pushed(), Evidence::proven});
  }

  const ProgramText& text_;
  CodeTable& cells_;
  Explorer explorer_;
  std::vector<std::uint32_t> functions_;  // Still to be explored.
  std::vector<std::uint64_t> starts_;     // Of functions that nothing calls by name.
};

// Finds a program's functions, with the instruction set of each, and settles their instructions in `cells`.
// Returns their starts.
std::vector<std::uint64_t> survey(const ElfFile& program, const ProgramText& text, CodeTable& cells) {
  Surveyor surveyor{text, cells};
  if (const auto index = program.segment(PT_ARM_EXIDX)) surveyor.mark_table_entries(*index, program.abi().byte_order);
  for (const auto& function : program.functions()) surveyor.add_symbol(function);
  if (program.entry() != 0) surveyor.explore_program_entry(static_cast<std::uint32_t>(program.entry()));
  surveyor.explore_functions(true);
  for (const auto& region : text.regions()) surveyor.fill_gaps(region);
  return surveyor.function_starts();
}

}  // namespace

class CodeMap::Table : public CodeTable {
 public:
  using CodeTable::CodeTable;

  const Cell* settled_at(std::uint64_t address) const {
    const Cell* cell = address <= UINT32_MAX ? at(static_cast<std::uint32_t>(address)) : nullptr;
    return cell != nullptr && cell->kind == Cell::Kind::settled ? cell : nullptr;
  }
  const FrameLayout* layout_at(const Cell* cell) const {
    return cell != nullptr && layout_of(*cell) ? &*layout_of(*cell) : nullptr;
  }
};

CodeMap::CodeMap(const ElfFile& program) {
  const ProgramText text{program};
  table_ = std::make_unique<Table>(text);
  function_starts_ = survey(program, text, *table_);
}

CodeMap::CodeMap(const ElfFile& program, std::span<const std::uint32_t> functions) {
  const ProgramText text{program};
  table_ = std::make_unique<Table>(text);
  Explorer explorer{text, *table_};
  FrameState start = FrameState::at_call();
  for (Register number = 4; is_preserved(number); ++number) start[number] = {};
  for (const auto pointer : functions) {
    if (Cell* cell = table_->at(pointer)) cell->starts_function = cell->starts_entry = true;
  }
  std::vector<std::uint32_t> callees;
  for (const auto pointer : functions) {
    if (table_->at(pointer) != nullptr) explorer.explore({pointer, start, Evidence::none, true}, callees);
  }
}

CodeMap::~CodeMap() = default;

const FrameLayout* CodeMap::before(std::uint64_t address) const {
  return table_->layout_at(table_->settled_at(address));
}

std::optional<std::uint32_t> CodeMap::instruction_at(std::uint64_t address) const {
  const Cell* cell = table_->settled_at(address);
  return cell != nullptr ? std::optional{static_cast<std::uint32_t>(address) | (cell->is_thumb ? 1U : 0U)}
                         : std::nullopt;
}

const FrameLayout* CodeMap::during_call(std::uint64_t return_address) const {
  const Cell* call = table_->settled_at(return_address - 2);
  if (call == nullptr) call = table_->settled_at(return_address - 4);
  if (call == nullptr || !call->calls || call->is_thumb != (return_address % 2 != 0)) return nullptr;
  const FrameState& shape = table_->shape_of(*call);
  return shape.is_thread_entry || shape.link_outlasts_call() ? table_->layout_at(call) : nullptr;
}

bool call_precedes(const ElfFile& program, std::uint64_t return_address) {
  if (return_address > UINT32_MAX) return false;
  const auto pointer = static_cast<std::uint32_t>(return_address);
  const auto order = code_order_of(program);
  const auto before = [&](std::uint32_t distance) {
    const auto address = without_thumb_bit(pointer) - distance;
    return decode(set_of(pointer), program.bytes_from(address), order, address);
  };
  const ArmInstruction last = before(4);
  if (last.operation == Operation::call) return true;
  if (set_of(pointer) == InstructionSet::thumb) return before(2).operation == Operation::call_register;
  if (last.operation == Operation::call_register) return true;
  // Before ARMv5, a call through a register is MOV LR, PC and a jump.
  const ArmInstruction link = before(8);
  const bool links = link.operation == Operation::add && link.destination == lr && link.source == pc &&
                     link.index == no_register && link.value == 0;
  return links && (last.operation == Operation::exchange || last.changes(pc));
}

}  // namespace sonde::arm
