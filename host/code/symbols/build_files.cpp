#include "host/code/symbols/build_files.hpp"

#include "host/code/symbols/sysroot.hpp"

namespace sonde {

std::optional<HostFile> HostFile::open(const std::string& root, const std::string& path) {
  File file = open_inside(root, path);
  if (!file) return std::nullopt;
  auto elf = ElfFile::open(std::move(file));
  return HostFile{elf && !elf->is_cut_short() ? std::make_shared<ElfFile>(std::move(*elf)) : nullptr, root, path};
}

void BuildFiles::offer(const HostFile& file) {
  const auto belongs = [&] {
    const auto id = file.elf->build_id();
    if (!id.empty() && !build_id_.empty()) return id == build_id_;
    return link_ && debug_link_crc(file.elf->file()) == link_->crc;
  };
  if (file.elf && belongs()) return take(file);
  if (!refused) refused = file;
}

void BuildFiles::look(const std::vector<std::string>& roots, const std::vector<std::string>& paths) {
  for (const auto& path : paths) {
    for (const auto& root : roots) {
      if (program && symtab && debug) return;
      const auto resolved = resolve_inside(root, path);
      if (!resolved || !seen_.insert(root + *resolved).second) continue;
      if (const auto file = HostFile::open(root, path)) offer(*file);
    }
  }
}

void BuildFiles::take(const HostFile& file) {
  const ElfFile& elf = *file.elf;
  if (!first) first = file;
  if (build_id_.empty()) build_id_ = elf.build_id();
  if (!link_) link_ = debug_link(elf);
  if (!program && elf.has_code()) program = file;
  // A debug file's table may be fuller than that of a program which lost only its local symbols.
  const bool is_first_debug = !debug && (elf.section(".debug_info") || elf.section(".zdebug_info"));
  if ((!symtab || is_first_debug) && elf.has_symtab()) symtab = file;
  if (is_first_debug) debug = file;
  if (!debug_frame && (elf.section(".debug_frame") || elf.section(".zdebug_frame"))) debug_frame = file;
}

}  // namespace sonde
