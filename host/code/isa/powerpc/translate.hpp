#pragma once

#include "host/code/isa/powerpc/word.hpp"

namespace sonde::isa::powerpc {

// What a valid instruction does, from its fields alone.
Instruction translate(Word word, std::uint64_t address, WordSize size);

}  // namespace sonde::isa::powerpc
