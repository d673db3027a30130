#pragma once

#include "host/code/isa/powerpc/word.hpp"

namespace sonde::isa::powerpc {

// As Capstone writes them.
std::string immediate_text(std::int64_t value);

// Capstone 4 rejects the loads that take a lock, if they are narrow or carry the hint EH. False for anything else.
bool print_reserving_load(Item& item, Word word);

// Corrects what Capstone 4 prints wrongly. The item has its effects already.
void mend_text(Item& item, Word word);

}  // namespace sonde::isa::powerpc
