#include "host/code/listing/literals.hpp"

#include <fmt/core.h>

namespace sonde {

void show_as_data(isa::Item& item, TargetAbi abi) {
  const auto size = item.bytes.size();
  item.kind = isa::Item::Kind::data;
  item.mnemonic = size == 4 ? ".word" : size == 2 ? ".short" : ".byte";
  item.operands = fmt::format("0x{:0{}x}", TargetReader{item.bytes, abi}.unsigned_at(0, size).value_or(0), 2 * size);
}

const isa::Effect* literal_load(const isa::Instruction& instruction) {
  if (instruction.effects.size() != 1) return nullptr;
  const auto& effect = instruction.effects.front();
  const bool is_fixed = effect.sum.base == isa::no_register && effect.sum.index == isa::no_register;
  return effect.kind == isa::Effect::Kind::load && is_fixed ? &effect : nullptr;
}

void show_literal(isa::Item& item, const ElfFile& program) {
  const auto* load = literal_load(item.instruction);
  if (load == nullptr) return;
  const TargetReader literal{program.bytes_from(static_cast<std::uint64_t>(load->sum.offset)), program.abi()};
  if (const auto value = literal.unsigned_at(0, load->size)) item.operands += fmt::format("  ; ={:#x}", *value);
}

}  // namespace sonde
