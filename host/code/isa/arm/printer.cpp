#include "host/code/isa/arm/printer.hpp"

#include <algorithm>
#include <array>

namespace sonde::arm {

void ArmPrinter::enter(const IfThenBlock& block) {
  const auto hint = [&](std::uint32_t bits) {
    thumb_.decode(std::array<std::uint8_t, 2>{static_cast<std::uint8_t>(bits), 0xbf}, 0);
  };
  for (int nops = may_be_in_block_ ? 4 : 0; nops > 0; --nops) hint(0);
  if (block.is_active()) hint(block.bits());
  may_be_in_block_ = block.is_active();
}

bool ArmPrinter::print(isa::Item& item, InstructionSet set, const IfThenBlock& block) {
  const bool is_thumb = set == InstructionSet::thumb;
  std::array<std::uint8_t, 4> code{};
  const auto size = std::min(item.bytes.size(), code.size());
  const std::size_t swap = code_order_ == std::endian::little ? 0 : is_thumb ? 1 : 3;
  for (std::size_t i = 0; i < size; ++i) code[i ^ swap] = item.bytes[i];
  if (is_thumb) {
    enter(block);
    may_be_in_block_ |= code[1] == 0xbf;
  }
  const cs_insn* text = (is_thumb ? thumb_ : arm_).decode(ByteView{code}.first(size), item.address);
  if (text == nullptr || text->size != size) return false;
  item.mnemonic = text->mnemonic;
  item.operands = text->op_str;
  return true;
}

}  // namespace sonde::arm
