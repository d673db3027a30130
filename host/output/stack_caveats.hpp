#pragma once

#include "host/analysis/named_stacks.hpp"

namespace sonde {

// What stayed unknown, unverified or cut, in a report's words. `samples` has the number of samples of each stack.
std::vector<std::string> stack_caveats(NamedStacks named, const std::vector<std::uint64_t>& samples);

}  // namespace sonde
