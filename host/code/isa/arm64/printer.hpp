#pragma once

#include "host/code/isa/capstone.hpp"
#include "host/code/isa/effects.hpp"

namespace sonde::arm64 {

class Arm64Printer {
 public:
  // Fills in the text for the item's four bytes. False if it has none for them.
  bool print(isa::Item& item);

 private:
  isa::Capstone capstone_{CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, isa::Capstone::Detail::text_only};
};

}  // namespace sonde::arm64
