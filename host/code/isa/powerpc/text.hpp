#pragma once

#include "host/code/isa/powerpc/word.hpp"

// The text that Capstone 4 lacks or gets wrong.
namespace sonde::isa::powerpc {

// As Capstone writes them.
std::string immediate_text(std::int64_t value);

// Capstone 4 rejects the loads that take a lock, if they are narrow or carry the hint EH. False for anything else.
bool print_reserving_load(Item& item, Word word);

// Corrects what Capstone 4 prints wrongly. The item has its effects already.
void mend_text(Item& item, Word word);

struct Addition {
  std::string mnemonic;
  std::string operands;
  Effect effect;
};

// Nothing unless it is one of the add family. Capstone 4 lacks the overflow forms, so the text is ours too.
std::optional<Addition> as_addition(Word word, std::uint64_t address);

}  // namespace sonde::isa::powerpc
