#pragma once

#include <memory>

#include "host/formats/byte_source.hpp"
#include "host/formats/input.hpp"

namespace sonde {

// Tells the kind of input by its first bytes. Throws if it is none that we read.
std::unique_ptr<Input> open_input(std::unique_ptr<ByteSource> source);

}  // namespace sonde
