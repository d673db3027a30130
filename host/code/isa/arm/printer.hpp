#pragma once

#include "host/code/isa/arm/instruction.hpp"
#include "host/code/isa/capstone.hpp"
#include "host/code/isa/effects.hpp"

namespace sonde::arm {

// Capstone's text for ARM and Thumb instructions, in any order.
class ArmPrinter {
 public:
  explicit ArmPrinter(std::endian code_order) : code_order_{code_order} {}

  // Fills in the text for the item's bytes, which stand in `block`. False if Capstone rejects them.
  bool print(isa::Item& item, InstructionSet set, const IfThenBlock& block);

 private:
  void enter(const IfThenBlock& block);

  std::endian code_order_;
  isa::Capstone arm_{CS_ARCH_ARM, CS_MODE_ARM | CS_MODE_V8, isa::Capstone::Detail::text_only};
  isa::Capstone thumb_{CS_ARCH_ARM, CS_MODE_THUMB | CS_MODE_V8, isa::Capstone::Detail::text_only};
  bool may_be_in_block_ = false;  // Capstone keeps the conditions of an IT for whatever it is given next.
};

}  // namespace sonde::arm
