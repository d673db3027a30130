#pragma once

#include "tests/host/code/listing/objdump.hpp"

namespace sonde::test {

// Whether two texts of one mnemonic name the same registers and numbers in the same order, however they are spelled.
bool have_same_operands(const isa::Item& item, const ObjdumpLine& line, std::uint16_t machine);

}  // namespace sonde::test
