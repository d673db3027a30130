#include "host/code/symbols/function_list.hpp"

#include <elf.h>

#include <algorithm>

#include "host/code/symbols/plt_stubs.hpp"
#include "host/code/symbols/range_map.hpp"

namespace sonde {
namespace {

// A symbol with a size knows better than a label or a stub that lies within it.
void fill_gaps(std::vector<ElfFunction>& functions, std::vector<ElfFunction> more) {
  if (more.empty()) return;
  RangeMap<bool> covered;
  for (const auto& function : functions) covered.add(function.address, function.address + function.size, true);
  for (auto& function : more) {
    if (covered.find(function.address) != nullptr) continue;
    function.size = std::min(function.size, covered.next_start(function.address) - function.address);
    functions.push_back(std::move(function));
  }
}

// On big-endian PowerPC64 a function's symbol is that of its descriptor, which begins with the code's address.
void follow_descriptors(std::vector<ElfFunction>& functions, const ElfFile& program) {
  const auto descriptors = program.machine() == EM_PPC64 ? program.section(".opd") : std::nullopt;
  if (!descriptors) return;
  for (auto& function : functions) {
    if (function.address - descriptors->address >= descriptors->size) continue;
    const auto code = TargetReader{program.bytes_from(function.address), program.abi()}.unsigned_at(0, 8);
    if (code.value_or(0) != 0) function.address = *code;
  }
}

// GNU ld labels PowerPC's stubs, as in "00008000.got2.plt_pic32.puts".
bool rename_if_stub(ElfFunction& label) {
  for (const std::string_view mark : {".plt_pic32.", ".plt_call32.", ".plt_call."}) {
    const auto at = label.name.find(mark);
    if (at == std::string::npos) continue;
    label.name = label.name.substr(at + mark.size()) + "@plt";
    return true;
  }
  return false;
}

// Start-up code such as _start often has a type and no size. It ends at the next symbol only if none was stripped.
std::vector<ElfFunction> trusted_labels(const ElfFile& symtab, const std::vector<ElfFunction>& sized) {
  auto labels = symtab.labels();
  const bool has_locals = std::ranges::any_of(sized, &ElfFunction::is_local) ||
                          std::ranges::any_of(labels, [](const auto& each) { return each.is_local && each.is_typed; });
  std::vector<ElfFunction> trusted;
  for (auto& label : labels) {
    if (rename_if_stub(label) || (label.is_typed && has_locals)) trusted.push_back(std::move(label));
  }
  return trusted;
}

}  // namespace

std::vector<ElfFunction> list_functions(const ElfFile* program, const ElfFile* symtab) {
  std::vector<ElfFunction> functions;
  std::vector<ElfFunction> labels;
  if (symtab != nullptr) {
    functions = symtab->functions();
    labels = trusted_labels(*symtab, functions);
  }
  if (program != nullptr) {
    // MiniDebugInfo leaves out what .dynsym has.
    if (program != symtab) {
      for (auto& function : program->functions()) functions.push_back(std::move(function));
    }
    follow_descriptors(functions, *program);
    fill_gaps(functions, plt_stubs(*program, functions));
  }
  fill_gaps(functions, std::move(labels));
  return functions;
}

std::vector<ElfFunction> list_kernel_functions(const ElfFile& vmlinux) {
  auto functions = vmlinux.functions();
  follow_descriptors(functions, vmlinux);
  fill_gaps(functions, vmlinux.labels());
  return functions;
}

}  // namespace sonde
