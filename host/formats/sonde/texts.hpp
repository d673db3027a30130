#pragma once

#include <deque>
#include <functional>

#include "common/wire/messages.hpp"
#include "host/formats/input.hpp"

namespace sonde {

// Puts a recording's event formats, enumerators, printk strings and kallsyms where they belong. Keeps the references.
class RecordingTexts {
 public:
  RecordingTexts(KernelSymbols& symbols, ReadStatus& status, std::function<void()> before_change)
      : symbols_{symbols}, status_{status}, before_change_{std::move(before_change)} {}

  void add(const wire::Texts& texts, EventCatalog& catalog);
  // Lines of kallsyms may be missing here.
  void mark_gap();

  // Takes a scan of the kernel, and removes the empty maps, which stand for unloaded modules. True if it changes the
  // modules of the start. A module may lie where another did, and its frames may overtake that one's events, so a
  // change and the symbols that follow it wait for apply_change(). Changes are put in time order.
  bool take_modules(wire::Process& kernel, bool has_begun);
  void apply_change();

 private:
  struct Change {
    std::vector<ModuleMap> maps;
    std::string symbols;
  };

  KernelSymbols& symbols_;
  ReadStatus& status_;
  std::function<void()> before_change_;
  std::deque<Change> waiting_;
  std::uint64_t last_change_ns_ = 0;
  bool has_first_modules_ = false;
};

}  // namespace sonde
