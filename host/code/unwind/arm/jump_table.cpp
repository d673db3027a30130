#include "host/code/unwind/arm/jump_table.hpp"

#include <algorithm>

#include "host/code/unwind/arm/execute.hpp"

namespace sonde::arm {
namespace {

constexpr std::uint32_t most_cases = 1 << 16;
constexpr std::uint32_t farthest_case = 4 << 20;
constexpr std::uint32_t lowest_common_opcode = 0x1800;  // Below it, Thumb has only shifts.

std::optional<std::uint32_t> cases_allowed_by(RegisterValue index) {
  return index.is(RegisterValue::Kind::at_most) && index.number < most_cases ? std::optional{index.number + 1}
                                                                             : std::nullopt;
}

// Without a comparison to say how long it is, a table ends where the first of its cases begins.
template <class TargetOf>
JumpTable read_entries(std::uint32_t address, std::uint32_t entry_size, std::uint32_t cases, const ProgramText& text,
                       const CodeTable& cells, TargetOf target_of) {
  JumpTable table{address, 0, {}};
  std::uint32_t first_case = UINT32_MAX;
  for (auto at = address; table.targets.size() < cases && at + entry_size <= first_case; at += entry_size) {
    const auto entry = text.data_at(at, entry_size);
    const Cell* cell = cells.at(at);
    if (!entry || cell->starts_function || cell->kind == Cell::Kind::settled) break;
    const std::optional<std::uint32_t> target = target_of(*entry);
    if (!target || cells.at(*target) == nullptr) break;
    const auto place = without_thumb_bit(*target);
    if (place >= address && place < at + entry_size) break;
    if (place > address) first_case = std::min(first_case, place);
    table.targets.push_back(*target);
    table.data_bytes += entry_size;
  }
  return table;
}

// ADD PC, PC, Rm, LSL #2 and a row of branches: GCC's position-independent switch in ARM code.
JumpTable row_of_branches(std::uint32_t address, std::uint32_t cases, const ProgramText& text) {
  JumpTable table{address, 0, {}};
  for (auto at = address; table.targets.size() < cases; at += 4) {
    if (text.instruction_at(at).operation != Operation::branch) return {};
    table.targets.push_back(at);
  }
  return table;
}

}  // namespace

JumpTable find_jump_table(const ArmInstruction& instruction, std::uint32_t pointer, RegisterValue jump,
                          const FrameState& state, const ProgramText& text, const CodeTable& cells) {
  const auto address = without_thumb_bit(pointer);
  const auto cases = cases_allowed_by(operand(state, instruction.index, pointer));
  if (instruction.operation == Operation::table_branch) {
    if (instruction.source != pc) return {};
    auto table =
        read_entries(address + 4, instruction.bytes, cases.value_or(most_cases), text, cells, [&](std::uint32_t entry) {
          return cases || entry < lowest_common_opcode ? std::optional{pointer + 4 + 2 * entry} : std::nullopt;
        });
    table.is_doubtful = !cases;
    return table;
  }
  if (instruction.operation == Operation::add && instruction.source == pc && instruction.shift == 2 && cases) {
    return row_of_branches(address + 8, *cases, text);
  }
  const bool is_relative = jump.is(RegisterValue::Kind::table_sum);
  if ((!is_relative && !jump.is(RegisterValue::Kind::table_entry)) || jump.number - address > 8) return {};
  return read_entries(jump.number, 4, cases.value_or(most_cases), text, cells, [&](std::uint32_t entry) {
    const auto target = is_relative ? jump.number + entry : entry;
    const bool is_near = target - address + farthest_case < 2 * farthest_case;
    return is_near && set_of(target) == set_of(pointer) ? std::optional{target} : std::nullopt;
  });
}

}  // namespace sonde::arm
