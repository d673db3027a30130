#pragma once

#include "host/code/isa/powerpc/word.hpp"

namespace sonde::isa::powerpc {

// Empty unless it is a load, a store or an operation on a cache block.
std::vector<Effect> memory_effects(Word word);

}  // namespace sonde::isa::powerpc
