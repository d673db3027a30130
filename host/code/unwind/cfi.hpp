#pragma once

#include "host/code/unwind/isa.hpp"

struct Dwarf_CFI_s;

namespace sonde::unwind {

// One section of DWARF call frame information. libdw finds the rows, and this turns them into rules.
class CfiTable {
 public:
  // These keep the references. A file without the section gives an empty table.
  static CfiTable eh_frame(const Isa& isa, const ElfFile& program);
  static CfiTable debug_frame(const Isa& isa, const ElfFile& program, const ElfFile& debug);

  // For the instruction that holds `address`.
  std::optional<Rule> rule_at(std::uint64_t address) const;
  bool empty() const { return !table_; }

 private:
  CfiTable(const Isa& isa, const ElfFile& program, std::shared_ptr<Dwarf_CFI_s> table, std::uint64_t trusted_from)
      : isa_{&isa}, program_{&program}, table_{std::move(table)}, trusted_from_{trusted_from} {}

  const Isa* isa_;
  const ElfFile* program_;
  std::shared_ptr<Dwarf_CFI_s> table_;
  std::uint64_t trusted_from_;
  std::uint64_t bias_ = 0;  // From the table's addresses to the program's.
};

}  // namespace sonde::unwind
