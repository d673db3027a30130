#pragma once

#include <memory>

#include "host/formats/byte_source.hpp"
#include "host/formats/input.hpp"

namespace sonde {

// Reads trace-cmd's file, version 6 or 7. Throws if it holds nothing that we can read.
std::unique_ptr<Input> open_trace_dat(std::unique_ptr<ByteSource> source);

}  // namespace sonde
