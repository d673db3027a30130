#include "host/input/recording_texts.hpp"

namespace sonde {

void RecordingTexts::add(const wire::Texts& texts, EventCatalog& catalog) {
  constexpr std::size_t most_module_symbol_bytes = std::size_t{64} << 20;
  before_change_();
  for (const auto& [kind, system, text] : texts.texts) {
    if (kind == wire::TextKind::format && !catalog.add_format(system, text))
      ++status_.irregular["unreadable event formats"];
    if (kind == wire::TextKind::printk_formats) catalog.add_printk_formats(text);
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

void RecordingTexts::load_next_modules() {
  before_change_();
  for (const auto& map : waiting_.front().maps) symbols_.forget(TargetAddress{map.start}, TargetAddress{map.end});
  symbols_.add(waiting_.front().symbols);
  waiting_.pop_front();
}

}  // namespace sonde
