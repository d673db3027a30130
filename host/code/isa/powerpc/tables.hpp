#pragma once

#include <vector>

#include "common/abi/target.hpp"

// The data that compilers put inside a 64-bit function.
namespace sonde::isa::powerpc {

// Whether a traceback table is all that `rest`, the end of a function, holds.
bool is_traceback_table(ByteView rest, TargetAbi abi);

// Where each entry leads, if a table of distances from its own start lies `start` bytes into the function.
std::vector<std::uint64_t> jump_table_targets(const TargetReader& function, std::size_t start, std::uint64_t address);

}  // namespace sonde::isa::powerpc
