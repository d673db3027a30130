#include "host/model/kernel_symbols.hpp"

#include <algorithm>
#include <array>

#include "common/base/text.hpp"

namespace sonde {
namespace {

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
    entries_.push_back({TargetAddress{*address}, static_cast<std::uint32_t>(names_.size()),
                        static_cast<std::uint16_t>(name.size()), static_cast<std::uint8_t>(module.size()),
                        type.find_first_of("tTwW") == 0});
    names_.append(name).append(module);
    sorted_ = false;
  }
}

void KernelSymbols::mark_gap() {
  if (!entries_.empty()) before_gaps_.insert(entries_.back().start);
}

void KernelSymbols::forget(TargetAddress start, TargetAddress end) {
  std::erase_if(entries_, [&](const Entry& entry) {
    return entry.module_size != 0 && entry.start >= start && entry.start < end;
  });
}

// Of several names for one address, the kernel prints the first that it lists (kernel/kallsyms.c get_symbol_pos).
void KernelSymbols::sort() const {
  std::ranges::stable_sort(entries_, {}, &Entry::start);
  const auto is_alias = [](const Entry& a, const Entry& b) { return a.start == b.start; };
  entries_.erase(std::unique(entries_.begin(), entries_.end(), is_alias), entries_.end());
  sorted_ = true;
}

std::string_view KernelSymbols::module_of(const Entry& entry) const {
  return std::string_view{names_}.substr(entry.name_offset + entry.name_size, entry.module_size);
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
  for (const Entry& entry : entries_) {
    const auto name = std::string_view{names_}.substr(entry.name_offset, entry.name_size);
    const char type = entry.is_code ? 'T' : data_type;
    append_symbol_line(text, entry.start, type, name, module_of(entry));
    for (const auto& [mark, address] : marks) {
      if (address == entry.start && mark != name) append_symbol_line(text, entry.start, type, mark, "");
    }
  }
  return text;
}

std::optional<KernelSymbol> KernelSymbols::find(TargetAddress address) const {
  settle();
  const auto next = std::ranges::upper_bound(entries_, address, {}, &Entry::start);
  if (next == entries_.begin()) return std::nullopt;
  const Entry& entry = *std::prev(next);
  if (before_gaps_.contains(entry.start)) return std::nullopt;
  KernelSymbol symbol{std::string_view{names_}.substr(entry.name_offset, entry.name_size), module_of(entry),
                      entry.start, std::nullopt};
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
