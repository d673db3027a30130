#include "host/code/types/program.hpp"

#include <elf.h>

#include "host/code/symbols/machine_family.hpp"

namespace sonde::types {

ProgramImage::ProgramImage(const ElfFile& program, const ElfFile* debug) : program_{program}, dynamic_{program} {
  for (const ElfSection& section : program.sections()) {
    // Thread-local sections are only patterns, and share their addresses with others.
    if (section.address == 0 || section.name == ".tbss" || section.name == ".tdata") continue;
    const bool has_literals =
        section.is_code || section.name.starts_with(".got") || section.name == ".toc" || section.name == ".plt";
    const bool is_constant = section.name.starts_with(".rodata") || section.name == ".data.rel.ro";
    if (!has_literals && section.type != SHT_PROGBITS && section.type != SHT_NOBITS) continue;
    regions_.add(section.address, section.address + section.size,
                 has_literals  ? Region::literals
                 : is_constant ? Region::constants
                               : Region::data);
  }
  for (const ElfRange& code : program.code())
    regions_.add(code.address, code.address + code.bytes.size(), Region::literals);
  for (const ElfRelocation& relocation : dynamic_.other_relocations())
    relocations_.emplace(relocation.slot, relocation);
  const ElfFile& described = debug != nullptr ? *debug : program;
  guard_address_ = described.symbol_value(guard_symbol);
  if (const auto* isa = unwind::isa_of(arch_that_runs(program), program.abi().word_size)) {
    frame_tables_ = {unwind::CfiTable::eh_frame(*isa, program),
                     unwind::CfiTable::debug_frame(*isa, program, described)};
  }
}

ProgramImage::Region ProgramImage::region_of(std::uint64_t address) {
  const Region* region = regions_.find(address);
  return region != nullptr ? *region : Region::none;
}

ProgramImage::Content ProgramImage::content_at(std::uint64_t address, std::size_t size) const {
  const auto stored = TargetReader{program_.bytes_from(address), abi()}.unsigned_at(0, size);
  const auto found = relocations_.find(address);
  if (found == relocations_.end()) return {stored, {}};
  const ElfRelocation& relocation = found->second;
  if (relocation.symbol == 0) return {relocation.addend ? relocation.addend : stored, {}};
  const auto symbol = dynamic_.symbol(relocation.symbol);
  if (!symbol || ELF32_ST_TYPE(symbol->info) == STT_TLS) return {};
  if (symbol->section != SHN_UNDEF) return {symbol->value + relocation.addend.value_or(0), {}};
  return {std::nullopt, relocation.addend.value_or(0) == 0 ? symbol->name : ""};
}

std::optional<ProgramImage::FrameBase> ProgramImage::frame_base_at(std::uint64_t address) const {
  for (const unwind::CfiTable& table : frame_tables_) {
    const auto rule = table.rule_at(address);
    if (rule && !rule->cfa_expression && rule->cfa_slot < 32) return FrameBase{rule->cfa_slot, rule->cfa_offset};
  }
  return std::nullopt;
}

// Where each ABI's C library keeps it.
bool ProgramImage::is_guard_in_thread(std::int64_t offset) const {
  const auto machine = program_.machine();
  return (machine == EM_X86_64 && offset == 0x28) || (machine == EM_PPC && offset == -0x7008) ||
         (machine == EM_PPC64 && offset == -0x7010);
}

}  // namespace sonde::types
