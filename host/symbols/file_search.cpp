#include "host/symbols/file_search.hpp"

#include <elf.h>

#include <algorithm>
#include <array>

#include "host/symbols/sysroot.hpp"

namespace sonde {
namespace {

// A 64-bit kernel also runs the 32-bit programs of its family, and tells those the 32-bit name.
struct MachineFamily {
  std::string_view arch_prefix;
  std::uint16_t narrow = 0;
  std::uint16_t wide = 0;
};
constexpr std::array<MachineFamily, 12> machine_families{{
    {"arm", EM_ARM, EM_AARCH64},
    {"aarch64", EM_ARM, EM_AARCH64},
    {"x86", EM_386, EM_X86_64},
    {"i386", EM_386, EM_X86_64},
    {"i486", EM_386, EM_X86_64},
    {"i586", EM_386, EM_X86_64},
    {"i686", EM_386, EM_X86_64},
    {"ppc", EM_PPC, EM_PPC64},
    {"powerpc", EM_PPC, EM_PPC64},
    {"s390", EM_S390, EM_S390},
    {"riscv", EM_RISCV, EM_RISCV},
    {"mips", EM_MIPS, EM_MIPS},
}};

bool could_run_on(const ElfFile& elf, const Device& device) {
  if (elf.abi().byte_order != device.byte_order) return false;
  if (elf.abi().word_size == WordSize::bits64 && device.word_size == WordSize::bits32) return false;
  const auto* family = std::ranges::find_if(
      machine_families, [&](const MachineFamily& each) { return device.arch.starts_with(each.arch_prefix); });
  return family == machine_families.end() || elf.machine() == family->narrow || elf.machine() == family->wide;
}

// Where the file may be below a root: the file itself first, as only that is sure to have the true offsets.
std::vector<std::string> candidate_paths(const MappedFile& file) {
  std::vector<std::string> paths;
  for (const MapName* name : file.names) {
    if (name->kind == MapKind::file) paths.push_back(name->path);
  }
  if (file.build_id.empty()) {
    for (const MapName* name : file.names) {
      if (name->deleted) std::erase(paths, name->path);
    }
    return paths;
  }
  const auto stem = to_hex(file.build_id).insert(2, "/");
  for (const char* suffix : {"", ".debug"}) {
    for (const char* tree : {"/.build-id/", "/usr/lib/debug/.build-id/"}) paths.push_back(tree + stem + suffix);
  }
  return paths;
}

std::optional<UnknownReason> objection_to(const std::optional<ElfFile>& elf, const MappedFile& file,
                                          const Device& device) {
  if (!elf) return UnknownReason::not_elf;
  if (file.build_id.empty()) {
    return could_run_on(*elf, device) ? std::nullopt : std::optional{UnknownReason::wrong_machine};
  }
  return elf->build_id() == file.build_id ? std::nullopt : std::optional{UnknownReason::build_id_differs};
}

FoundFile search_roots(const MappedFile& file, const std::vector<std::string>& paths,
                       const std::vector<std::string>& roots, const Device& device) {
  FoundFile found;
  std::optional<ElfFile> program;
  const auto accept = [&](ElfFile& layout, ElfFile& names) {
    found.symbols.emplace(layout.segments(), names.functions());
    found.program = std::make_shared<ElfFile>(std::move(layout));
    found.debug = &layout == &names ? found.program : std::make_shared<ElfFile>(std::move(names));
    found.unverified = file.build_id.empty();
    return std::move(found);
  };
  for (const auto& path : paths) {
    for (const auto& root : roots) {
      File opened = open_inside(root, path);
      if (!opened) continue;
      auto elf = ElfFile::open(std::move(opened));
      const auto objection = objection_to(elf, file, device);
      // Tell of the first file that fits, else of the first that does not.
      if (!program && (!objection || found.host_path.empty())) {
        found.host_path = root.substr(0, root.find_last_not_of('/') + 1) + path;
        found.host_build_id = elf ? elf->build_id() : Bytes{};
        found.reason = objection.value_or(found.reason);
      }
      if (objection) continue;
      // Without a build ID nothing shows that a later file is the same build, so there is no looking for a better one.
      if (elf->has_symtab() || file.build_id.empty()) return accept(program ? *program : *elf, *elf);
      if (!program) program = std::move(elf);
    }
  }
  return program ? accept(*program, *program) : std::move(found);
}

}  // namespace

FoundFile search_for(const MappedFile& file, const std::vector<std::string>& sysroots, const Device& device) {
  const auto refusal = [](UnknownReason reason) { return FoundFile{std::nullopt, reason, false, {}, {}, {}, {}}; };
  const auto kind = file.names.front()->kind;
  if (kind == MapKind::anonymous) return refusal(UnknownReason::anonymous);
  const auto paths = candidate_paths(file);
  if (paths.empty()) return refusal(kind == MapKind::file ? UnknownReason::deleted : UnknownReason::no_file);
  if (sysroots.empty() && file.build_id.empty()) return refusal(UnknownReason::no_build_id);

  auto found = search_roots(file, paths, sysroots.empty() ? std::vector<std::string>{"/"} : sysroots, device);
  if (kind != MapKind::file && found.host_path.empty()) return refusal(UnknownReason::no_file);
  return found;
}

}  // namespace sonde
