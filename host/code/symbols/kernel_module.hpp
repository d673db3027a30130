#pragma once

#include <map>

#include "host/code/symbols/source_index.hpp"
#include "host/code/symbols/symbol_table.hpp"

struct Dwfl;

namespace sonde {

// A .ko file. It is not linked yet, so libdwfl gives its sections addresses and relocates its DWARF to match.
class KernelModule {
 public:
  // What cannot be read has no functions. Keeps the reference.
  explicit KernelModule(const ElfFile& file);

  // Where a function starts, unless several have that name.
  std::optional<std::uint64_t> address_of(std::string_view function) const;
  // The address of an offset in the module's map. Only .text has a place that can be known, and only if it is first.
  std::optional<std::uint64_t> text_address(std::uint64_t offset) const;

  std::optional<FunctionHit> function_at(std::uint64_t address) { return symbols_.function_at(address); }
  std::vector<SourceFrame> frames_at(std::uint64_t address, std::string_view symbol);

 private:
  const ElfFile& file_;
  std::shared_ptr<Dwfl> session_;
  Dwarf* dwarf_ = nullptr;
  std::uint64_t dwarf_bias_ = 0;
  std::optional<SourceIndex> source_;
  SymbolTable symbols_{{}, {}};
  std::map<std::string, std::optional<std::uint64_t>, std::less<>> addresses_;
  std::uint64_t text_start_ = 0;
  std::uint64_t text_size_ = 0;
};

}  // namespace sonde
