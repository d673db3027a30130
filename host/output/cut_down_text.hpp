#pragma once

#include "host/formats/input.hpp"

// For a packed recording that was cut down.
namespace sonde {

// "process or thread 7, from 1.000000 s to 2.000000 s".
std::string cut_down_text(const PackFacts& facts);
// What every command warns of.
std::string cut_down_warning(const PackFacts& facts);

}  // namespace sonde
