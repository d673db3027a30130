#include "host/code/symbols/source_index.hpp"

#include <forward_list>
#include <string>
#include <unordered_map>

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

#include "host/code/symbols/demangle.hpp"
#include "host/code/symbols/dwarf_entries.hpp"
#include "host/code/symbols/unit_ranges.hpp"

namespace sonde {
namespace {

constexpr std::string_view unknown_function = "[unknown]";

// Opening the DWARF has unpacked the section. In a module it holds offsets, and not addresses.
std::vector<UnitRange> listed_unit_ranges(Dwarf* dwarf) {
  Elf* elf = dwarf_getelf(dwarf);
  GElf_Ehdr file{};
  std::size_t names = 0;
  if (gelf_getehdr(elf, &file) == nullptr || file.e_type == ET_REL || elf_getshdrstrndx(elf, &names) != 0) return {};
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header{};
    const char* name = gelf_getshdr(section, &header) != nullptr ? elf_strptr(elf, names, header.sh_name) : nullptr;
    if (name == nullptr || std::string_view{name} != ".debug_aranges") continue;
    const Elf_Data* data = elf_getdata(section, nullptr);
    if (data == nullptr || data->d_buf == nullptr) break;
    return read_unit_ranges({static_cast<const std::uint8_t*>(data->d_buf), data->d_size},
                            file.e_ident[EI_DATA] == ELFDATA2MSB ? std::endian::big : std::endian::little);
  }
  return {};
}

}  // namespace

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
  std::forward_list<Scope> scopes_;
  RangeMap<Scope*> functions_;
  std::uint64_t discarded_end_ = 0;  // Code that the linker dropped seems to lie from 0 to here.
  std::unordered_map<const char*, std::string> names_;
  std::unordered_map<const char*, std::string> paths_;
};

std::vector<SourceUnit::CodeRange> SourceUnit::ranges_of(Dwarf_Die& die) {
  std::vector<CodeRange> ranges;
  for_each_range(die, [&](std::uint64_t start, std::uint64_t end) {
    if (is_discarded(start)) {
      discarded_end_ = std::max(discarded_end_, end + 1);
    } else {
      ranges.push_back({start, end});
    }
  });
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
  if (search_ == Search::not_yet) ranges();  // They tell how far discarded code reaches.
  while (functions_.find(address) == nullptr && search_ != Search::all_functions) {
    search_ = search_ == Search::not_yet ? Search::outer_functions : Search::all_functions;
    walk_below(die_, [&](Dwarf_Die& die, std::size_t) {
      const int tag = dwarf_tag(&die);
      if (tag == DW_TAG_subprogram) add_scope(die, functions_);
      return search_ == Search::all_functions || tag == DW_TAG_namespace || tag == DW_TAG_module;
    });
  }
  Scope* const* found = functions_.find(address);
  return found != nullptr ? *found : nullptr;
}

SourceUnit::Scope* SourceUnit::inlined_at(Scope& scope, std::uint64_t address) {
  if (!scope.inlined) {
    auto& inlined = scope.inlined.emplace();
    walk_below(scope.die, [&](Dwarf_Die& die, std::size_t) {
      const int tag = dwarf_tag(&die);
      if (tag == DW_TAG_inlined_subroutine) add_scope(die, inlined);
      return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
    });
  }
  Scope* const* found = scope.inlined->find(address);
  return found != nullptr ? *found : nullptr;
}

std::string_view SourceUnit::name_of(Scope& scope) {
  if (scope.name) return *scope.name;
  // A C function's linkage name is an assembler alias, such as glibc's __GI_qsort.
  const char* linked = text_attribute(scope.die, DW_AT_linkage_name);
  if (linked == nullptr) linked = text_attribute(scope.die, DW_AT_MIPS_linkage_name);
  if (linked != nullptr && std::string_view{linked}.starts_with("_Z")) {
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
  const SourceFrame innermost = place_of_code(address);
  if (scope != nullptr || innermost.file) add_frame(innermost, scope);
  std::ranges::reverse(frames);
  return frames;
}

// .debug_aranges spares reading each unit's abbreviations. But clang leaves it out, so it may cover only some units.
SourceIndex::SourceIndex(Dwarf* dwarf) {
  const auto listed = listed_unit_ranges(dwarf);
  for_each_unit(dwarf, [&](Dwarf_Die die, std::uint8_t type) {
    // Without its .dwo file, a skeleton would give a function the lines of what was inlined into it.
    if (type != DW_UT_compile) return;
    SourceUnit* added = units_.emplace_back(std::make_unique<SourceUnit>(die)).get();
    const std::uint64_t offset = dwarf_dieoffset(&die) - dwarf_cuoffset(&die);
    const std::span own{std::ranges::lower_bound(listed, offset, {}, &UnitRange::unit),
                        std::ranges::upper_bound(listed, offset, {}, &UnitRange::unit)};
    for (const UnitRange& range : own) {
      if (!is_discarded(range.start)) units_by_address_.add(range.start, range.end, added);
    }
    if (!own.empty()) return;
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
