#pragma once

#include "common/wire/messages.hpp"

// What a reader checks before it trusts the opening of a recording: the preamble, and the description.
namespace sonde::wire {

// Returns whether a file's preamble is damaged, which does no harm if its first frame makes up for that. Throws unless
// this program reads the file's version.
bool check_preamble(ByteView preamble, const std::optional<Frame>& first, const std::string& subject);

constexpr std::size_t most_declared_streams = 64;
constexpr std::size_t longest_stream_word = 64;

// Leaves the declarations that add a kind of their own under a name of its own, with their words made printable.
// Returns how many it refused: one that only repeats a known type is not among them.
std::size_t check_streams(Description& description);

}  // namespace sonde::wire
