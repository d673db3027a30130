#include "tests/host/code/listing/arm_syntax.hpp"

#include <algorithm>

namespace sonde::test {
namespace {

void normalize(isa::Instruction& instruction, WordSize word_size) {
  using enum isa::Effect::Kind;
  for (auto& effect : instruction.effects) {
    if (effect.kind == number) effect.kind = forget;
    if (effect.sum.scale == 0 && effect.kind == set) effect.sum.index = 0;  // Either factor of a product will do.
    effect.sum.offset = sign_extend(static_cast<std::uint64_t>(effect.sum.offset), static_cast<std::size_t>(word_size));
  }
  std::ranges::stable_sort(instruction.effects, {},
                           [](const isa::Effect& effect) { return effect.touches_memory() ? -1 : effect.target; });
}

}  // namespace

Words split_operands(std::string_view text) {
  Words operands(1);
  int depth = 0;
  for (const char letter : text.substr(0, text.find_first_of("\t@</"))) {
    if (letter == '[' || letter == '{') ++depth;
    if (letter == ']' || letter == '}') --depth;
    if (letter == ',' && depth == 0) {
      operands.emplace_back();
    } else if (letter != ' ') {
      operands.back() += letter;
    }
  }
  return operands;
}

Words inside(std::string_view operand) { return split_operands(operand.substr(1, operand.find_last_of("]}") - 1)); }

std::int64_t immediate(const std::string& operand) {
  const auto mark = operand.find('#');
  return mark == std::string::npos ? 0 : static_cast<std::int64_t>(std::stoull(operand.substr(mark + 1), nullptr, 0));
}

isa::Sum second_operand(const Words& operands, std::size_t first, RegisterNamer number_of) {
  if (first >= operands.size()) return {};
  const auto& operand = operands[first];
  const std::string shift = first + 1 < operands.size() ? operands[first + 1] : "lsl#0";
  if (operand.starts_with('#')) return {.offset = immediate(operand) << immediate(shift)};
  const bool is_subtracted = operand.starts_with('-');
  const auto index = number_of(operand.substr(is_subtracted ? 1 : 0));
  if (index == isa::no_register) return {};
  const bool extends = shift.substr(1, 2) == "xt";
  const bool multiplies = starts_with_any(shift, {"lsl#", "uxtx", "sxtx"}) || (extends && immediate(shift) != 0);
  return {.index = index,
          .scale = multiplies && immediate(shift) < 32 ? std::int64_t{is_subtracted ? -1 : 1} << immediate(shift) : 0};
}

std::optional<Addressing> addressing_of(const Words& operands, RegisterNamer number_of) {
  const auto bracket = std::ranges::find_if(operands, [](const std::string& each) { return each.starts_with('['); });
  if (bracket == operands.end()) return std::nullopt;
  const auto parts = inside(*bracket);
  const auto base = number_of(parts[0].substr(0, parts[0].find(':')));  // An alignment may follow.
  Addressing result{second_operand(parts, 1, number_of), {}};
  result.address.base = base;
  if (bracket->ends_with('!')) result.new_base = result.address;
  if (bracket + 1 != operands.end()) {
    result.new_base = second_operand(operands, static_cast<std::size_t>(bracket + 1 - operands.begin()), number_of);
    result.new_base->base = base;
  }
  return result;
}

std::string difference(isa::Instruction ours, isa::Instruction told, WordSize word_size) {
  normalize(ours, word_size);
  normalize(told, word_size);
  if (ours.condition != told.condition) return "another condition";
  if (ours.sets_flags != told.sets_flags) return "other flags";
  return describe(ours) == describe(told) ? "" : "not [" + describe(told) + "]";
}

}  // namespace sonde::test
