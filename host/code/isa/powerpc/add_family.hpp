#pragma once

#include "host/code/isa/powerpc/word.hpp"

namespace sonde::isa::powerpc {

struct Addition {
  std::string mnemonic;
  std::string operands;
  Effect effect;
};

// Nothing unless it is one of the add family. Capstone 4 lacks the overflow forms, so the text is ours too.
std::optional<Addition> as_addition(Word word, std::uint64_t address);

}  // namespace sonde::isa::powerpc
