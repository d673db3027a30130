#pragma once

#include <deque>
#include <string>
#include <unordered_map>

#include <elfutils/libdw.h>

#include "host/code/symbols/range_map.hpp"
#include "host/code/symbols/source_frame.hpp"

namespace sonde {

// The functions and lines of one DWARF compilation unit.
class SourceUnit {
 public:
  struct CodeRange {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
  };

  explicit SourceUnit(const Dwarf_Die& die) : die_{die} {}

  std::vector<CodeRange> ranges() { return ranges_of(die_); }
  std::vector<SourceFrame> frames_at(std::uint64_t address);

 private:
  // A function, or one inlined copy of a function.
  struct Scope {
    Dwarf_Die die{};
    std::optional<RangeMap<Scope*>> inlined = {};  // Read on first use, as is the name.
    std::optional<std::string_view> name = {};
  };
  enum class Search : std::uint8_t { not_yet, outer_functions, all_functions };

  std::vector<CodeRange> ranges_of(Dwarf_Die& die);
  void add_scope(Dwarf_Die& die, RangeMap<Scope*>& to);
  Scope* function_at(std::uint64_t address);
  Scope* inlined_at(Scope& scope, std::uint64_t address);
  std::string_view name_of(Scope& scope);
  std::optional<std::string_view> whole_path(const char* path);
  SourceFrame place_of_code(std::uint64_t address);
  SourceFrame place_of_call(Dwarf_Die& inlined);

  Dwarf_Die die_;
  Search search_ = Search::not_yet;
  std::deque<Scope> scopes_;
  RangeMap<Scope*> functions_;
  std::uint64_t discarded_end_ = 0;  // Code that the linker dropped seems to lie from 0 to here.
  std::unordered_map<const char*, std::string> names_;
  std::unordered_map<const char*, std::string> paths_;
};

}  // namespace sonde
