#pragma once

#include "host/formats/byte_source.hpp"
#include "host/formats/input.hpp"

namespace sonde {

// Tells a packed recording from any other file by its first bytes.
bool is_packed_recording(ByteView start);

// Reads what `sonde pack` wrote. The input is a StoredStacks too.
std::unique_ptr<Input> open_packed_recording(std::unique_ptr<ByteSource> source);

}  // namespace sonde
