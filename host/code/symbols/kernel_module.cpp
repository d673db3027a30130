#include "host/code/symbols/kernel_module.hpp"

#include <fcntl.h>

#include <elfutils/libdwfl.h>

#include "host/code/symbols/debug_sections.hpp"
#include "host/code/symbols/demangle.hpp"

namespace sonde {
namespace {

int find_no_debug_file(Dwfl_Module* /*module*/, void** /*data*/, const char* /*name*/, Dwarf_Addr /*base*/,
                       const char* /*file*/, const char* /*link*/, GElf_Word /*crc*/, char** /*found*/) {
  return -1;
}
constexpr Dwfl_Callbacks offline_callbacks{nullptr, find_no_debug_file, dwfl_offline_section_address, nullptr};

// The kernel lays out the code that outlasts loading in the order of its sections (kernel/module/main.c
// layout_sections).
std::optional<ElfSection> leading_text(const ElfFile& file) {
  for (const auto& section : file.sections()) {
    if (!section.is_code || section.size == 0 || section.name.starts_with(".init")) continue;
    return section.name == ".text" ? std::optional{section} : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

KernelModule::KernelModule(const ElfFile& file) : file_{file}, session_{dwfl_begin(&offline_callbacks), dwfl_end} {
  File copy{::fcntl(file.file().descriptor(), F_DUPFD_CLOEXEC, 0)};
  Dwfl_Module* module = copy ? dwfl_report_offline(session_.get(), "module", "module", copy.descriptor()) : nullptr;
  const auto note_failure = [&](const std::string& what) { file.note_damage(what + ": " + dwfl_errmsg(-1)); };
  if (module == nullptr) {
    note_failure("it cannot be laid out");
    return;
  }
  copy.release();
  dwfl_report_end(session_.get(), nullptr, nullptr);
  GElf_Addr bias = 0;
  Elf* elf = dwfl_module_getelf(module, &bias);
  if (elf == nullptr) {
    note_failure("it cannot be laid out");
    return;
  }
  hide_shared_dwarf_link(elf);
  dwarf_ = dwfl_module_getdwarf(module, &dwarf_bias_);
  if (dwarf_ == nullptr && file.has_dwarf()) note_failure("its DWARF cannot be relocated");

  GElf_Shdr header{};
  if (const auto text = leading_text(file); text && gelf_getshdr(elf_getscn(elf, text->index), &header) != nullptr) {
    text_start_ = header.sh_addr + bias;
    text_size_ = header.sh_size;
  }

  std::vector<ElfFunction> functions;
  for (int i = 0, count = dwfl_module_getsymtab(module); i < count; ++i) {
    GElf_Sym symbol{};
    GElf_Addr address = 0;
    const char* name = dwfl_module_getsym_info(module, i, &symbol, &address, nullptr, nullptr, nullptr);
    if (name == nullptr || GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
    if (const auto known = addresses_.emplace(demangled(name), address); !known.second) known.first->second.reset();
    functions.push_back({address, symbol.st_size, name, GELF_ST_BIND(symbol.st_info) == STB_LOCAL});
  }
  symbols_ = {{}, std::move(functions)};
}

std::optional<std::uint64_t> KernelModule::address_of(std::string_view function) const {
  const auto found = addresses_.find(function);
  return found != addresses_.end() ? found->second : std::nullopt;
}

std::optional<std::uint64_t> KernelModule::text_address(std::uint64_t offset) const {
  return offset < text_size_ ? std::optional{text_start_ + offset} : std::nullopt;
}

std::vector<SourceFrame> KernelModule::frames_at(std::uint64_t address, std::string_view symbol) {
  if (!source_) source_.emplace(file_, dwarf_, DwarfParts::all);
  return source_->frames_at(address - dwarf_bias_, symbol);
}

}  // namespace sonde
