#pragma once

#include "host/code/isa/arm/encoding.hpp"

namespace sonde::arm {

// A 32-bit Thumb instruction, with its first halfword in the high bits.
Instruction decode_wide_thumb(Encoding encoding, std::uint32_t address);

}  // namespace sonde::arm
