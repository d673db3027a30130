#include "host/formats/sonde/texts.hpp"

#include <utility>

namespace sonde {

void RecordingTexts::add(const wire::Texts& texts, EventCatalog& catalog) {
  constexpr std::size_t most_module_symbol_bytes = std::size_t{64} << 20;
  before_change_();
  for (const auto& [kind, system, text] : texts.texts) {
    if (kind == wire::TextKind::format && !catalog.add_format(system, text))
      ++status_.irregular["unreadable event formats"];
    if (kind == wire::TextKind::printk_formats) catalog.add_printk_formats(text);
    if (kind == wire::TextKind::enums) catalog.add_enums(parse_enum_lines(text));
    if (kind != wire::TextKind::kallsyms) continue;
    if (waiting_.empty()) {
      symbols_.add(text);
    } else if (waiting_.back().symbols.size() < most_module_symbol_bytes) {
      waiting_.back().symbols += text;
    }
  }
}

void RecordingTexts::mark_gap() {
  before_change_();
  symbols_.mark_gap();
}

bool RecordingTexts::take_modules(wire::Process& kernel, bool has_begun) {
  std::vector<ModuleMap> maps;
  for (const auto& map : kernel.maps) {
    if (map.path == "[kernel.kallsyms]") return false;
    if (map.path.size() <= 2) continue;
    maps.push_back(
        {map.path.substr(1, map.path.size() - 2), TargetAddress{map.start}, TargetAddress{map.end}, map.build_id});
  }
  std::erase_if(kernel.maps, [](const wire::Mapping& map) { return map.end <= map.start; });
  if (!std::exchange(has_first_modules_, true) && !has_begun && symbols_.empty()) {
    before_change_();
    symbols_.place_modules(maps);
    return false;
  }
  kernel.time_ns = last_change_ns_ = std::max(last_change_ns_, kernel.time_ns);
  waiting_.push_back({std::move(maps), {}});
  return true;
}

void RecordingTexts::apply_change() {
  before_change_();
  symbols_.change_modules(waiting_.front().maps, waiting_.front().symbols);
  waiting_.pop_front();
}

}  // namespace sonde
