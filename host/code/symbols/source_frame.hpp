#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace sonde {

// A function that was running at an address, and the place in it. The views last as long as the Symbolizer.
struct SourceFrame {
  std::string_view function;  // Demangled.
  std::optional<std::string_view> file;
  std::optional<std::uint32_t> line;
  bool inlined = false;  // Into the next frame.
};

}  // namespace sonde
