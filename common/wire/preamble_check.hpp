#pragma once

#include "common/wire/frame.hpp"

namespace sonde::wire {

// Returns whether a file's preamble is damaged, which does no harm if its first frame makes up for that. Throws unless
// this program reads the file's version.
bool check_preamble(ByteView preamble, const std::optional<Frame>& first, const std::string& subject);

}  // namespace sonde::wire
