#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "host/code/symbols/elf_file.hpp"
#include "host/code/symbols/range_map.hpp"

namespace sonde {

// A function that was running at an address, and the place in it. The views last as long as the Symbolizer.
struct SourceFrame {
  std::string_view function;  // Demangled.
  std::optional<std::string_view> file;
  std::optional<std::uint32_t> line;
  bool inlined = false;  // Into the next frame.
};

class SourceUnit;

// Inlined functions, files and lines from one file's DWARF, which must outlast it. Each compilation unit and each
// function is read once, when an address first falls in it. What is damaged is noted in the file, and gives no frames.
class SourceIndex {
 public:
  explicit SourceIndex(const ElfFile& file, DwarfParts parts = DwarfParts::all)
      : SourceIndex{file, file.dwarf(parts), parts} {}
  // For DWARF that was opened another way. Takes null.
  SourceIndex(const ElfFile& file, Dwarf* dwarf, DwarfParts parts);
  ~SourceIndex();

  // Innermost first. `symbol` names the real function, if it is known. Empty if the DWARF does not cover the address.
  std::vector<SourceFrame> frames_at(std::uint64_t address, std::optional<std::string_view> symbol);

 private:
  std::uint64_t bias_;
  std::vector<std::unique_ptr<SourceUnit>> units_;
  RangeMap<SourceUnit*> units_by_address_;
};

}  // namespace sonde
