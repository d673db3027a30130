#pragma once

#include "host/formats/byte_source.hpp"
#include "host/formats/input.hpp"

namespace sonde {

// Reads Sonde's own format, from a file or as it arrives. The source must open with the format's magic.
std::unique_ptr<Input> open_recording(std::unique_ptr<ByteSource> source);

}  // namespace sonde
