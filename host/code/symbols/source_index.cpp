#include "host/code/symbols/source_index.hpp"

#include <forward_list>
#include <string>
#include <unordered_map>

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

#include "host/code/symbols/debug_sections.hpp"
#include "host/code/symbols/demangle.hpp"
#include "host/code/symbols/split_search.hpp"
#include "host/code/symbols/unit_ranges.hpp"

namespace sonde {
namespace {

constexpr std::string_view unknown_function = "[unknown]";

// Opening the DWARF has unpacked the section. In a module it holds offsets, and not addresses.
std::vector<UnitRange> listed_unit_ranges(Dwarf* dwarf) {
  Elf* elf = dwarf_getelf(dwarf);
  GElf_Ehdr file{};
  if (gelf_getehdr(elf, &file) == nullptr || file.e_type == ET_REL) return {};
  return read_unit_ranges(unpacked_bytes(elf, ".debug_aranges"),
                          file.e_ident[EI_DATA] == ELFDATA2MSB ? std::endian::big : std::endian::little);
}

}  // namespace

// The functions and lines of one DWARF compilation unit.
class SourceUnit {
 public:
  struct CodeRange {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
  };

  SourceUnit(const ElfFile& file, const Dwarf_Die& die, bool has_lines)
      : file_{file}, die_{die}, entries_{die}, has_lines_{has_lines} {}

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

  bool open();
  void check(bool is_sound);
  std::vector<CodeRange> ranges_of(Dwarf_Die& die);
  void add_scope(Dwarf_Die& die, RangeMap<Scope*>& to);
  Scope* function_at(std::uint64_t address);
  Scope* inlined_at(Scope& scope, std::uint64_t address);
  std::string_view name_of(Scope& scope);
  std::optional<std::string_view> whole_path(const char* path);
  SourceFrame place_of_code(std::uint64_t address);
  SourceFrame place_of_call(Dwarf_Die& inlined);

  const ElfFile& file_;
  Dwarf_Die die_;      // Has the files and lines.
  Dwarf_Die entries_;  // Has the functions. It is the same unless the unit is split.
  bool has_lines_;
  bool is_split_ = false;
  std::optional<bool> is_usable_;  // Nothing until it is opened.
  Search search_ = Search::not_yet;
  std::forward_list<Scope> scopes_;
  RangeMap<Scope*> functions_;
  std::uint64_t discarded_end_ = 0;  // Code that the linker dropped seems to lie from 0 to here.
  std::unordered_map<const char*, std::string> names_;
  std::unordered_map<const char*, std::string> paths_;
};

// Without all its entries, a unit would give a function the lines of what was inlined into it.
bool SourceUnit::open() {
  if (is_usable_) return *is_usable_;
  is_usable_ = true;
  ranges();  // They tell how far discarded code reaches.
  if (split_file_name(die_) != nullptr) {
    const SplitUnit* split = file_.split_search() != nullptr ? file_.split_search()->find(die_) : nullptr;
    if (split == nullptr) return *(is_usable_ = false);
    is_split_ = true;
    die_ = split->lines();
    entries_ = split->entries();
  }
  return *is_usable_;
}

void SourceUnit::check(bool is_sound) {
  if (is_sound) return;
  is_usable_ = false;
  file_.note_damage(is_split_ ? "some of its split DWARF cannot be read" : "some of its DWARF cannot be read");
}

std::vector<SourceUnit::CodeRange> SourceUnit::ranges_of(Dwarf_Die& die) {
  std::vector<CodeRange> ranges;
  const bool is_sound = for_each_range(die, [&](std::uint64_t start, std::uint64_t end) {
    if (is_discarded(start)) {
      discarded_end_ = std::max(discarded_end_, end + 1);
    } else {
      ranges.push_back({start, end});
    }
  });
  check(is_sound);
  return ranges;
}

void SourceUnit::add_scope(Dwarf_Die& die, RangeMap<Scope*>& to) {
  const auto ranges = ranges_of(die);
  if (ranges.empty()) return;
  Scope* scope = &scopes_.emplace_front(Scope{die});
  for (const auto& range : ranges) to.add(range.start, range.end, scope);
}

// Most DIEs lie within functions and types, and few functions do: those of lambdas and local classes.
SourceUnit::Scope* SourceUnit::function_at(std::uint64_t address) {
  while (functions_.find(address) == nullptr && search_ != Search::all_functions) {
    search_ = search_ == Search::not_yet ? Search::outer_functions : Search::all_functions;
    check(walk_below(entries_, [&](Dwarf_Die& die, std::size_t) {
      const int tag = dwarf_tag(&die);
      if (tag == DW_TAG_subprogram) add_scope(die, functions_);
      return search_ == Search::all_functions || tag == DW_TAG_namespace || tag == DW_TAG_module;
    }));
  }
  Scope* const* found = functions_.find(address);
  return found != nullptr ? *found : nullptr;
}

SourceUnit::Scope* SourceUnit::inlined_at(Scope& scope, std::uint64_t address) {
  if (!scope.inlined) {
    auto& inlined = scope.inlined.emplace();
    check(walk_below(scope.die, [&](Dwarf_Die& die, std::size_t) {
      const int tag = dwarf_tag(&die);
      if (tag == DW_TAG_inlined_subroutine) add_scope(die, inlined);
      return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
    }));
  }
  Scope* const* found = scope.inlined->find(address);
  return found != nullptr ? *found : nullptr;
}

std::string_view SourceUnit::name_of(Scope& scope) {
  if (scope.name) return *scope.name;
  // A C function's linkage name is an assembler alias, such as glibc's __GI_qsort.
  const char* linked = text_attribute(scope.die, DW_AT_linkage_name);
  if (linked == nullptr) linked = text_attribute(scope.die, DW_AT_MIPS_linkage_name);
  const std::string_view mangling = std::string_view{linked != nullptr ? linked : ""}.substr(0, 2);
  if (mangling == "_Z" || mangling == "_R") {
    const auto known = names_.try_emplace(linked);
    if (known.second) known.first->second = demangled(linked);
    return scope.name.emplace(known.first->second);
  }
  const char* plain = text_attribute(scope.die, DW_AT_name);
  return scope.name.emplace(plain != nullptr ? plain : unknown_function);
}

// libdw puts the compiler's working folder only before the files that lie directly in it.
std::optional<std::string_view> SourceUnit::whole_path(const char* path) {
  if (path == nullptr) return std::nullopt;
  if (*path == '/') return path;
  const auto known = paths_.try_emplace(path, path);
  if (const char* folder = known.second ? text_attribute(die_, DW_AT_comp_dir) : nullptr) {
    const auto prefix = std::string{folder} + '/';
    if (!known.first->second.starts_with(prefix)) known.first->second.insert(0, prefix);
  }
  return known.first->second;
}

SourceFrame SourceUnit::place_of_code(std::uint64_t address) {
  SourceFrame frame;
  Dwarf_Lines* rows = nullptr;
  std::size_t count = 0;
  if (has_lines_ && dwarf_hasattr(&die_, DW_AT_stmt_list) != 0 && dwarf_getsrclines(&die_, &rows, &count) != 0) {
    file_.note_damage("some of its tables of lines cannot be read");
  }
  // libdw sorts the rows of dropped code in among the real ones, and nothing tells them apart.
  Dwarf_Line* row = address >= discarded_end_ ? dwarf_getsrc_die(&die_, address) : nullptr;
  int line = 0;
  if (row == nullptr || dwarf_lineno(row, &line) != 0) return frame;
  frame.file = whole_path(dwarf_linesrc(row, nullptr, nullptr));
  if (line > 0) frame.line = static_cast<std::uint32_t>(line);
  return frame;
}

SourceFrame SourceUnit::place_of_call(Dwarf_Die& inlined) {
  SourceFrame frame;
  Dwarf_Files* files = nullptr;
  const auto file = number_attribute(inlined, DW_AT_call_file);
  if (file && *file <= UINT32_MAX && dwarf_getsrcfiles(&die_, &files, nullptr) == 0) {
    frame.file = whole_path(dwarf_filesrc(files, static_cast<std::size_t>(*file), nullptr, nullptr));
  }
  const auto line = number_attribute(inlined, DW_AT_call_line).value_or(0);
  if (line != 0 && line <= UINT32_MAX) frame.line = static_cast<std::uint32_t>(line);
  return frame;
}

std::vector<SourceFrame> SourceUnit::frames_at(std::uint64_t address) {
  std::vector<SourceFrame> frames;
  if (!open()) return frames;
  const auto add_frame = [&](SourceFrame frame, Scope* scope) {
    frame.function = scope != nullptr ? name_of(*scope) : unknown_function;
    frame.inlined = !frames.empty();
    frames.push_back(frame);
  };
  Scope* scope = function_at(address);  // Assembly has lines, and often no functions.
  while (scope != nullptr && frames.size() < deepest_dwarf_nesting) {
    Scope* inner = inlined_at(*scope, address);
    if (inner == nullptr) break;
    add_frame(place_of_call(inner->die), scope);
    scope = inner;
  }
  if (!open()) return {};  // The search met damage.
  const SourceFrame innermost = place_of_code(address);
  if (scope != nullptr || innermost.file) add_frame(innermost, scope);
  std::ranges::reverse(frames);
  return frames;
}

// .debug_aranges spares reading each unit's abbreviations. But clang leaves it out, so it may cover only some units.
SourceIndex::SourceIndex(const ElfFile& file, Dwarf* dwarf, DwarfParts parts) : bias_{file.bias()} {
  const auto listed = listed_unit_ranges(dwarf);
  const bool is_sound = for_each_unit(dwarf, [&](Dwarf_Die die, std::uint8_t type) {
    // In DWARF 4, libdw takes a skeleton that has children, as Rust's do, for a split unit.
    if (type != DW_UT_compile && type != DW_UT_skeleton && type != DW_UT_split_compile) return;
    SourceUnit* added = units_.emplace_back(std::make_unique<SourceUnit>(file, die, parts >= DwarfParts::lines)).get();
    const std::uint64_t offset = dwarf_dieoffset(&die) - dwarf_cuoffset(&die);
    const std::span own{std::ranges::lower_bound(listed, offset, {}, &UnitRange::unit),
                        std::ranges::upper_bound(listed, offset, {}, &UnitRange::unit)};
    for (const UnitRange& range : own) {
      if (!is_discarded(range.start)) units_by_address_.add(range.start, range.end, added);
    }
    if (!own.empty()) return;
    for (const auto& range : added->ranges()) units_by_address_.add(range.start, range.end, added);
  });
  if (!is_sound && file.has_dwarf() && parts >= DwarfParts::functions) {
    file.note_damage("some of its DWARF cannot be read");
  }
}

SourceIndex::~SourceIndex() = default;

std::vector<SourceFrame> SourceIndex::frames_at(std::uint64_t address, std::optional<std::string_view> symbol) {
  address -= bias_;
  SourceUnit* const* unit = units_by_address_.find(address);
  auto frames = unit != nullptr ? (*unit)->frames_at(address) : std::vector<SourceFrame>{};
  if (!frames.empty() && symbol) frames.back().function = *symbol;
  return frames;
}

}  // namespace sonde
