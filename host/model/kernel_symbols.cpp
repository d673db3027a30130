#include "host/model/kernel_symbols.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "common/base/text.hpp"

namespace sonde {
namespace {

TargetAddress end_of_page(TargetAddress address) { return TargetAddress{(value_of(address) | 4095) + 1}; }

bool code_overlaps(const ModuleHistory::Module& a, const ModuleHistory::Module& b) {
  return a.has_code_at(b.map.start) || b.has_code_at(a.map.start);
}

// How far a symbol may reach when no later one tells its size. A guard page follows each module's memory, so this
// cannot reach into a neighbour, such as the module's own freed init code.
constexpr std::uint64_t reach_of_unsized_symbol = 4096;

// The assembler's marks for code and data, which /proc/kallsyms lists for a module but the kernel never prints.
bool is_assembler_mark(std::string_view name) {
  return name.starts_with(".L") || (name.starts_with('$') && (name.size() == 2 || name.find('.') == 2));
}

void append_symbol_line(std::string& text, TargetAddress address, char type, std::string_view name,
                        std::string_view module) {
  Bytes digits;
  append_unsigned(digits, value_of(address), value_of(address) > UINT32_MAX ? 8 : 4, std::endian::big);
  text.append(to_hex(digits)).append({' ', type, ' '}).append(printable(name));
  if (!module.empty()) text.append("\t[").append(printable(module)).append("]");
  text += '\n';
}

}  // namespace

bool ModuleHistory::Module::is_loaded_in(ModuleEra era) const {
  return (std::ranges::upper_bound(turns, era) - turns.begin()) % 2 != 0;
}

ModuleHistory::Index ModuleHistory::load(const ModuleMap& map, std::optional<std::size_t> symbols_hash) {
  unload(map.name);
  auto index = static_cast<Index>(modules_.size());
  if (symbols_hash) index = by_content_.try_emplace({map, *symbols_hash}, index).first->second;
  if (index == modules_.size()) {
    modules_.push_back({map, std::min(map.end, end_of_page(map.start))});
    by_name_[map.name].push_back(index);
  }
  modules_[index].turns.push_back(era_);
  return loaded_[map.name] = index;
}

void ModuleHistory::unload(std::string_view name) {
  const auto found = loaded_.find(name);
  if (found == loaded_.end()) return;
  modules_[found->second].turns.push_back(era_);
  loaded_.erase(found);
}

void ModuleHistory::note_symbol(Index index, TargetAddress address, bool is_code) {
  Module& module = modules_[index];
  module.has_symbols = true;
  if (!is_code || !module.map.contains(address)) return;
  module.code_end = std::max(module.code_end, std::min(module.map.end, end_of_page(address)));
}

void ModuleHistory::unload_overlapped() {
  std::vector<Index> fresh;
  std::vector<Index> older;
  for (const auto& [name, index] : loaded_) (modules_[index].turns.back() == era_ ? fresh : older).push_back(index);
  for (const Index old : older) {
    const auto overlaps = [&](Index index) { return code_overlaps(modules_[old], modules_[index]); };
    if (std::ranges::any_of(fresh, overlaps)) unload(modules_[old].map.name);
  }
}

// BPF programs are listed as one module without a map. Nothing tells when one goes, until a module takes its place.
bool ModuleHistory::holds(Index index, TargetAddress symbol, ModuleEra era) const {
  const Module& module = modules_[index];
  if (!module.is_loaded_in(era)) return false;
  return !module.map.empty() || era == 0 || std::ranges::none_of(modules_, [&](const Module& later) {
    return later.has_code_at(symbol) && later.turns.front() > module.turns.front() && later.turns.front() <= era;
  });
}

std::optional<ModuleHistory::Index> ModuleHistory::loaded(std::string_view name, ModuleEra era) const {
  if (era == era_) {
    const auto found = loaded_.find(name);
    return found != loaded_.end() ? std::optional{found->second} : std::nullopt;
  }
  const auto named = by_name_.find(name);
  if (named == by_name_.end()) return std::nullopt;
  const auto found =
      std::ranges::find_if(named->second, [&](Index index) { return modules_[index].is_loaded_in(era); });
  return found != named->second.end() ? std::optional{*found} : std::nullopt;
}

bool ModuleHistory::was_mapped(std::string_view name) const {
  const auto named = by_name_.find(name);
  return named != by_name_.end() &&
         std::ranges::any_of(named->second, [&](Index index) { return !modules_[index].map.empty(); });
}

std::vector<ModuleHistory::Index> ModuleHistory::rivals() const {
  std::vector<Index> found;
  for (Index index = 0; era_ != 0 && index < modules_.size(); ++index) {
    const Module& module = modules_[index];
    const auto is_rival = [&](const Module& other) {
      return code_overlaps(module, other) && !module.map.is_same_load(other.map);
    };
    if (std::ranges::any_of(modules_, is_rival)) found.push_back(index);
  }
  return found;
}

void KernelSymbols::ImageBounds::note(std::string_view name, char type, TargetAddress address) {
  lists_data = lists_data || type == 'b' || type == 'd';
  if (!name.starts_with('_')) return;
  if (name == "_stext") text_start = address;
  if (name == "_etext") text_end = address;
  if (name == "_sinittext") init_start = address;
  if (name == "_einittext") init_end = address;
  if (name == "_end") end = address;
}

// Without CONFIG_KALLSYMS_ALL only code has names (include/linux/kallsyms.h is_ksym_addr).
bool KernelSymbols::ImageBounds::contain(TargetAddress address) const {
  if (in_init_code(address)) return true;
  const auto limit = end || lists_data ? end : text_end;
  return address >= text_start && (!limit || address < limit);
}

void KernelSymbols::add(std::string_view kallsyms) {
  if (watcher_) watcher_({Change::Kind::add, kallsyms});
  add_lines(kallsyms, {});
}

void KernelSymbols::place_modules(const std::vector<ModuleMap>& maps) {
  if (watcher_) watcher_({Change::Kind::place_modules, {}, maps});
  for (const ModuleMap& map : maps) modules_.load(map);
}

void KernelSymbols::change_modules(const std::vector<ModuleMap>& maps, std::string_view kallsyms) {
  if (watcher_) watcher_({Change::Kind::change_modules, kallsyms, maps});
  modules_.begin_era();
  // A module that is loaded again and again must not be listed as often.
  const auto hash = kallsyms.empty() ? std::nullopt : std::optional{std::hash<std::string_view>{}(kallsyms)};
  std::set<ModuleHistory::Index> listed_before;
  for (const ModuleMap& map : maps) {
    if (map.empty()) {
      modules_.unload(map.name);
    } else if (const auto index = modules_.load(map, hash); modules_[index].has_symbols) {
      listed_before.insert(index);
    }
  }
  add_lines(kallsyms, listed_before);
}

void KernelSymbols::add_lines(std::string_view kallsyms, const std::set<ModuleHistory::Index>& listed_before) {
  constexpr std::size_t longest_name = 1024;  // Twice the kernel's KSYM_NAME_LEN.
  constexpr std::size_t most_name_bytes = std::size_t{1} << 28;
  while (!kallsyms.empty() && names_.size() < most_name_bytes) {
    auto line = take_until(kallsyms, '\n');
    const auto address = parse_number<std::uint64_t>(take_word(line), 16);
    const auto type = take_word(line);
    const auto name = take_word(line);
    auto module = take_word(line);
    if (!address || type.size() != 1 || name.empty() || name.size() > longest_name || module.size() > UINT8_MAX) {
      continue;
    }
    saw_zero_address_ = saw_zero_address_ || *address == 0;
    if (*address == 0 || type == "A" || type == "a") continue;  // Absolute symbols are no addresses.
    module = module.size() > 2 ? module.substr(1, module.size() - 2) : "";
    if (module.empty()) image_.note(name, type.front(), TargetAddress{*address});
    if (!module.empty() && is_assembler_mark(name)) continue;
    const bool is_code = type.find_first_of("tTwW") == 0;
    auto index = no_module;
    if (module.empty()) {
      lists_image_ = true;
    } else {
      const auto loaded = modules_.loaded(module, modules_.era());
      index = loaded ? *loaded : modules_.load({std::string{module}});
      if (listed_before.contains(index)) continue;
      modules_.note_symbol(index, TargetAddress{*address}, is_code);
    }
    entries_.push_back({TargetAddress{*address}, static_cast<std::uint32_t>(names_.size()), index,
                        static_cast<std::uint16_t>(name.size()), is_code, type.front() < 'a'});
    names_.append(name);
  }
  if (modules_.era() != 0) modules_.unload_overlapped();
}

void KernelSymbols::watch(Watcher watcher) {
  watcher_ = std::move(watcher);
  if (!watcher_) return;
  // Unlike listing(), this keeps the aliases, their order and what the types told.
  auto entries = entries_;
  std::ranges::sort(entries, {}, &Entry::name_offset);
  std::string text = saw_zero_address_ ? "0 t hidden\n" : "";
  for (const Entry& entry : entries) {
    const char data_type = entry.is_global ? 'R' : image_.lists_data ? 'd' : 'r';
    const char code_type = entry.is_global ? 'T' : 't';
    append_symbol_line(text, entry.start, entry.is_code ? code_type : data_type, name_of(entry), module_of(entry));
  }
  if (!text.empty()) watcher_({Change::Kind::add, text});
}

void KernelSymbols::apply(const Change& change) {
  if (change.kind == Change::Kind::add) add(change.kallsyms);
  if (change.kind == Change::Kind::mark_gap) mark_gap();
  if (change.kind == Change::Kind::place_modules) place_modules(change.maps);
  if (change.kind == Change::Kind::change_modules) change_modules(change.maps, change.kallsyms);
}

void KernelSymbols::mark_gap() {
  if (watcher_) watcher_({Change::Kind::mark_gap});
  if (!entries_.empty()) before_gaps_.insert(entries_.back().start);
}

// Of several names for one address, the kernel prints the first that it lists (kernel/kallsyms.c get_symbol_pos).
void KernelSymbols::sort() const {
  const auto added = entries_.begin() + static_cast<std::ptrdiff_t>(sorted_count_);
  std::ranges::stable_sort(added, entries_.end(), {}, &Entry::start);
  std::ranges::inplace_merge(entries_, added, {}, &Entry::start);
  sorted_count_ = entries_.size();
}

std::string_view KernelSymbols::name_of(const Entry& entry) const {
  return std::string_view{names_}.substr(entry.name_offset, entry.name_size);
}

std::string_view KernelSymbols::module_of(const Entry& entry) const {
  return entry.module == no_module ? std::string_view{} : modules_[entry.module].map.name;
}

std::string KernelSymbols::listing() const {
  settle();
  const std::array<std::pair<std::string_view, std::optional<TargetAddress>>, 5> marks{
      {{"_stext", image_.text_start},
       {"_etext", image_.text_end},
       {"_sinittext", image_.init_start},
       {"_einittext", image_.init_end},
       {"_end", image_.end}}};
  const char data_type = image_.lists_data ? 'd' : 'r';
  std::string text;
  const auto rivals = modules_.rivals();
  const auto is_reused = [&](const Entry& entry) {
    return entry.module != no_module && std::ranges::any_of(rivals, [&](ModuleHistory::Index index) {
             const auto& rival = modules_[index];
             return rival.has_code_at(entry.start) && !rival.map.is_same_load(modules_[entry.module].map);
           });
  };
  std::optional<TargetAddress> last;
  for (const Entry& entry : entries_) {
    if (std::exchange(last, entry.start) == entry.start) continue;
    const auto name = name_of(entry);
    const char type = entry.is_code ? 'T' : data_type;
    if (is_reused(entry)) {
      append_symbol_line(text, entry.start, type, reused_name, "unknown");
      continue;
    }
    append_symbol_line(text, entry.start, type, name, module_of(entry));
    for (const auto& [mark, address] : marks) {
      if (address == entry.start && mark != name) append_symbol_line(text, entry.start, type, mark, "");
    }
  }
  return text;
}

std::optional<KernelSymbols::Named> KernelSymbols::find_in_image(std::string_view name) const {
  std::optional<Named> found;
  for (const Entry& entry : entries_) {
    if (entry.module != no_module || name_of(entry) != name) continue;
    if (found && found->address != entry.start) return std::nullopt;
    found = {entry.start, entry.is_code && entry.is_global};
  }
  return found;
}

std::optional<KernelSymbol> KernelSymbols::find(TargetAddress address, ModuleEra era) const {
  settle();
  const auto is_there = [&](const Entry& entry) {
    return entry.module == no_module || modules_.holds(entry.module, entry.start, era);
  };
  const auto above = std::ranges::upper_bound(entries_, address, {}, &Entry::start);
  auto below = std::find_if(std::make_reverse_iterator(above), entries_.rend(), is_there);
  if (below == entries_.rend()) return std::nullopt;
  for (auto alias = std::next(below); alias != entries_.rend() && alias->start == below->start; ++alias) {
    if (is_there(*alias)) below = alias;
  }
  const Entry& entry = *below;
  if (before_gaps_.contains(entry.start)) return std::nullopt;
  const auto next = std::find_if(above, entries_.end(), is_there);
  KernelSymbol symbol{name_of(entry), module_of(entry), entry.start, std::nullopt};
  if (entry.module != no_module) {
    const ModuleMap& map = modules_[entry.module].map;
    symbol.in_module_map = map.contains(entry.start) && map.contains(address);
  }
  const bool in_image = symbol.module.empty();
  if (in_image && !image_.contain(address)) return std::nullopt;
  // The kernel ends a module's last function where the module's code ends, which is not listed.
  if (next != entries_.end() && module_of(*next) == symbol.module && (in_image || !entry.is_code || next->is_code)) {
    symbol.size = value_of(next->start) - value_of(entry.start);
  } else if (value_of(address) - value_of(entry.start) >= reach_of_unsized_symbol) {
    return std::nullopt;
  }
  return symbol;
}

}  // namespace sonde
