#include "host/code/symbols/symbol_table.hpp"

#include <algorithm>
#include <tuple>

#include "host/code/symbols/demangle.hpp"

namespace sonde {
namespace {

// Of aliases, the one that a programmer would write comes first: read before __read, and memcmp before the weak bcmp.
auto alias_order(const ElfFunction& function) {
  return std::tuple{function.name.find_first_not_of('_'), function.is_local, function.is_weak, function.name.size(),
                    std::string_view{function.name}};
}

// Quicker to sort than the function itself.
struct FunctionKey {
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  ElfFunction* function = nullptr;
};

}  // namespace

SymbolTable::SymbolTable(std::vector<ElfSegment> segments, std::vector<ElfFunction> functions)
    : segments_{std::move(segments)} {
  std::vector<FunctionKey> keys;
  keys.reserve(functions.size());
  for (ElfFunction& function : functions) keys.push_back({function.address, function.size, &function});
  std::ranges::sort(keys, [](const FunctionKey& a, const FunctionKey& b) {
    return a.address != b.address ? a.address < b.address : a.size > b.size;  // Outer before inner.
  });
  entries_.reserve(keys.size());
  std::uint64_t reach = 0;
  for (const auto& [address, size, function] : keys) {
    ElfFunction* previous = entries_.empty() ? nullptr : &entries_.back().function;
    if (previous == nullptr || previous->address != address || previous->size != size) {
      reach = std::max(reach, address + size);
      entries_.push_back({std::move(*function), reach});
    } else if (alias_order(*function) < alias_order(*previous)) {
      *previous = std::move(*function);
    }
  }
}

std::optional<std::uint64_t> SymbolTable::address_of(std::uint64_t file_offset) const {
  for (const auto& segment : segments_) {
    if (file_offset >= segment.offset && file_offset - segment.offset < segment.size) {
      return segment.address + (file_offset - segment.offset);
    }
  }
  return std::nullopt;
}

std::optional<FunctionHit> SymbolTable::function_at(std::uint64_t address) {
  auto entry = std::ranges::upper_bound(entries_, address, {}, [](const Entry& each) { return each.function.address; });
  while (entry != entries_.begin() && (--entry)->reach > address) {
    const auto offset = address - entry->function.address;
    if (offset >= entry->function.size) continue;
    return FunctionHit{entry->readable().name, offset, &entry->function};
  }
  return std::nullopt;
}

std::vector<const ElfFunction*> SymbolTable::functions() {
  std::vector<const ElfFunction*> all;
  for (Entry& entry : entries_) all.push_back(&entry.readable());
  return all;
}

const ElfFunction& SymbolTable::Entry::readable() {
  if (!std::exchange(demangled, true)) function.name = sonde::demangled(function.name);
  return function;
}

}  // namespace sonde
