#include "host/code/symbols/source_index.hpp"

#include <dwarf.h>

#include "host/code/symbols/dwarf_entries.hpp"
#include "host/code/symbols/source_unit.hpp"

namespace sonde {

// .debug_aranges would be quicker, but clang leaves it out, so that it may cover only some of a program's units.
SourceIndex::SourceIndex(Dwarf* dwarf) {
  for_each_unit(dwarf, [&](const Dwarf_Die& die, std::uint8_t type) {
    // Without its .dwo file, a skeleton would give a function the lines of what was inlined into it.
    if (type != DW_UT_compile) return;
    SourceUnit* added = units_.emplace_back(std::make_unique<SourceUnit>(die)).get();
    for (const auto& range : added->ranges()) units_by_address_.add(range.start, range.end, added);
  });
}

SourceIndex::~SourceIndex() = default;

std::vector<SourceFrame> SourceIndex::frames_at(std::uint64_t address, std::optional<std::string_view> symbol) {
  SourceUnit* const* unit = units_by_address_.find(address);
  auto frames = unit != nullptr ? (*unit)->frames_at(address) : std::vector<SourceFrame>{};
  if (!frames.empty() && symbol) frames.back().function = *symbol;
  return frames;
}

}  // namespace sonde
