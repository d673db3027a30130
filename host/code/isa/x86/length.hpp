#pragma once

#include <optional>

#include "common/base/bytes.hpp"

namespace sonde::isa::x86 {

struct EscapedEncoding {
  std::size_t length = 0;
  bool is_misread = false;  // Capstone 4 may take it, and give wrong operands.
};

// Every instruction newer than Capstone begins with 0F, VEX or EVEX, and those encodings tell their length without
// their meaning. Nothing for any other, and for one that is cut short.
std::optional<EscapedEncoding> escaped_encoding(ByteView code);

}  // namespace sonde::isa::x86
