#include "host/code/unwind/arm/code_map.hpp"

#include "host/code/unwind/arm/survey.hpp"

namespace sonde::arm {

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
  survey(program, text, *table_);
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
  const Instruction last = before(4);
  if (last.operation == Operation::call) return true;
  if (set_of(pointer) == InstructionSet::thumb) return before(2).operation == Operation::call_register;
  if (last.operation == Operation::call_register) return true;
  // Before ARMv5, a call through a register is MOV LR, PC and a jump.
  const Instruction link = before(8);
  const bool links = link.operation == Operation::add && link.destination == lr && link.source == pc &&
                     link.index == no_register && link.value == 0;
  return links && (last.operation == Operation::exchange || last.changes(pc));
}

}  // namespace sonde::arm
