#pragma once

#include <deque>
#include <functional>

#include "common/wire/messages.hpp"
#include "host/input/input.hpp"

namespace sonde {

// Puts a recording's event formats, printk strings and kallsyms where they belong. Keeps the references.
class RecordingTexts {
 public:
  RecordingTexts(KernelSymbols& symbols, ReadStatus& status, std::function<void()> before_change)
      : symbols_{symbols}, status_{status}, before_change_{std::move(before_change)} {}

  void add(const wire::Texts& texts, EventCatalog& catalog);
  // Lines of kallsyms may be missing here.
  void mark_gap();

  // The symbols that follow are those of modules loaded while recording. A module may lie where another did, and its
  // frames may overtake that one's events, so they wait for advance_to().
  void expect_modules(const wire::Process& kernel) { waiting_.push_back({kernel.time_ns, kernel.maps, {}}); }
  void advance_to(std::uint64_t time_ns) {
    while (!waiting_.empty() && waiting_.front().time_ns <= time_ns) load_next_modules();
  }

 private:
  struct Modules {
    std::uint64_t time_ns = 0;
    std::vector<wire::Mapping> maps;
    std::string symbols;
  };
  void load_next_modules();

  KernelSymbols& symbols_;
  ReadStatus& status_;
  std::function<void()> before_change_;
  std::deque<Modules> waiting_;
};

}  // namespace sonde
