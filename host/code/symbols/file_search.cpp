#include "host/code/symbols/file_search.hpp"

#include <algorithm>

#include "common/base/file.hpp"
#include "host/code/symbols/function_list.hpp"
#include "host/code/symbols/machine_family.hpp"
#include "host/code/symbols/search_paths.hpp"

namespace sonde {
namespace {

// Without a build ID, the path of a deleted file may name its replacement.
std::vector<std::string> recorded_paths(const MappedFile& file) {
  std::set<std::string_view> deleted;
  for (const MapName* name : file.names) {
    if (name->deleted && file.build_id.empty()) deleted.insert(name->path);
  }
  std::vector<std::string> paths;
  for (const MapName* name : file.names) {
    if (name->kind != MapKind::file || deleted.contains(name->path)) continue;
    for (auto& path : with_merged_usr(name->path)) paths.push_back(std::move(path));
  }
  return paths;
}

FoundFile refusal(UnknownReason reason, const std::optional<HostFile>& file = {}) {
  FoundFile found;
  found.reason = file && !file->elf ? UnknownReason::not_elf : reason;
  if (file) found.host_path = file->host_path();
  if (file && file->elf) found.host_build_id = file->elf->build_id();
  return found;
}

HostFile host_file(std::optional<ElfFile> elf, std::string label) {
  return {elf ? std::make_shared<ElfFile>(std::move(*elf)) : nullptr, "", std::move(label)};
}

std::shared_ptr<const ElfFile> elf_of(const std::optional<HostFile>& file) { return file ? file->elf : nullptr; }

}  // namespace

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

FileSearch::FileSearch(const std::vector<std::string>& sysroots, const Device& device)
    : device_{device},
      has_sysroots_{!sysroots.empty()},
      roots_{has_sysroots_ ? sysroots : std::vector<std::string>{"/"}},
      id_roots_{roots_} {
  for (const auto& root : sysroots) check_sysroot(root);
  for (auto& cache : std::vector{file_cache_root(), has_sysroots_ ? "" : perf_cache_root()}) {
    if (!cache.empty()) id_roots_.push_back(std::move(cache));
  }
  raise_open_file_limit();  // Every file in use stays open, and a busy device maps more than the usual 1,024.
}

FoundFile FileSearch::find(const MappedFile& file) {
  const auto kind = file.names.front()->kind;
  if (kind == MapKind::anonymous) return refusal(UnknownReason::anonymous);
  const auto paths = recorded_paths(file);
  if (file.build_id.empty()) {
    if (paths.empty()) return refusal(kind == MapKind::file ? UnknownReason::deleted : UnknownReason::no_file);
    return has_sysroots_ ? find_unverified(paths) : refusal(UnknownReason::no_build_id);
  }

  BuildFiles build{file.build_id};
  for (const auto& image : device_.images) {
    if (image.build_id != file.build_id || build.program) continue;
    // An old kernel's vdso has no build ID of its own, only the name that the reader gave it.
    const auto copy = host_file(ElfFile::open(image.bytes), "the recording's " + file.names.front()->path);
    if (copy.elf && copy.elf->build_id().empty()) build.take(copy);
    if (!build.first) build.offer(copy);
  }
  build.look(roots_, paths);
  look_for_debug_files(build, paths);
  if (!build.first && !build.refused && kind != MapKind::file) return refusal(UnknownReason::no_file);
  return with_symbols(build);
}

// Nothing shows which of several files is the build that ran, so the first that could be is taken.
FoundFile FileSearch::find_unverified(const std::vector<std::string>& paths) {
  std::optional<HostFile> refused;
  for (const auto& path : paths) {
    for (const auto& root : roots_) {
      const auto file = HostFile::open(root, path);
      if (!file || !file->elf || !could_run_on(*file->elf, device_)) {
        if (!refused) refused = file;
        continue;
      }
      BuildFiles build{{}};
      build.take(*file);
      look_for_debug_files(build, paths);
      build.refused.reset();
      FoundFile found = with_symbols(build);
      found.unverified = true;
      return found;
    }
  }
  return refusal(refused ? UnknownReason::wrong_machine : UnknownReason::not_found, refused);
}

void FileSearch::look_for_debug_files(BuildFiles& build, const std::vector<std::string>& paths) {
  build.look(id_roots_, paths_by_build_id(build.build_id()));
  const std::string link = build.link() ? build.link()->name : "";
  for (const auto& path : paths) build.look(roots_, debug_file_paths(path, link));
  // The program may have been reached by a link, and its debug file lies by its real name.
  if (const auto real = build.program && !build.program->root.empty()
                            ? resolve_inside(build.program->root, build.program->path)
                            : std::nullopt) {
    build.look(roots_, debug_file_paths(*real, link));
  }
  if (!build.debug) download(build, Debuginfod::Kind::debug);
  if (!build.program) download(build, Debuginfod::Kind::program);
}

void FileSearch::download(BuildFiles& build, Debuginfod::Kind kind) {
  auto found = debuginfod_.find(kind, build.build_id());
  if (found.file) build.offer(host_file(ElfFile::open(std::move(found.file)), std::move(found.path)));
}

void FileSearch::attach_shared_dwarf(const HostFile& debug) {
  const auto link = shared_dwarf_link(*debug.elf);
  if (!link) return;
  auto& shared = shared_dwarf_[link->build_id];
  if (!shared) {
    BuildFiles build{link->build_id};
    const auto real = debug.root.empty() ? std::nullopt : resolve_inside(debug.root, debug.path);
    build.look(roots_, shared_dwarf_paths(real.value_or("/"), link->path));
    if (!build.first) build.look(id_roots_, paths_by_build_id(link->build_id));
    if (!build.first) download(build, Debuginfod::Kind::debug);
    shared = elf_of(build.first);
  }
  debug.elf->set_shared_dwarf(shared);
}

FoundFile FileSearch::outcome_of(BuildFiles& build) {
  if (!build.first)
    return refusal(build.refused ? UnknownReason::build_id_differs : UnknownReason::not_found, build.refused);
  if (!build.symtab && build.program) {
    const auto mini = host_file(mini_debug_info(*build.program->elf), "");
    if (mini.elf) build.take(mini);
  }
  if (build.debug) attach_shared_dwarf(*build.debug);
  // A stripped file's gaps are best explained by the debug file that did not fit.
  const bool has_stale_debug_file =
      !build.symtab && build.refused && build.refused->elf && !build.refused->elf->has_code();
  FoundFile found = has_stale_debug_file ? refusal(UnknownReason::build_id_differs, build.refused)
                                         : refusal(UnknownReason::no_symbol, build.first);
  found.program = elf_of(build.program);
  found.debug = elf_of(build.debug ? build.debug : build.debug_frame);
  found.symtab = elf_of(build.symtab);
  return found;
}

FoundFile FileSearch::with_symbols(BuildFiles& build) {
  FoundFile found = outcome_of(build);
  if (!build.first) return found;
  const ElfFile& layout = found.program ? *found.program : *build.first->elf;
  found.symbols.emplace(layout.segments(), list_functions(found.program.get(), found.symtab.get()));
  return found;
}

FoundFile FileSearch::find_kernel(const Bytes& build_id, bool may_download) {
  if (build_id.empty()) return {};
  BuildFiles build{build_id};
  build.look(id_roots_, paths_by_build_id(build_id));
  build.look(roots_, vmlinux_paths(device_.kernel_release));
  if (!build.symtab && may_download) download(build, Debuginfod::Kind::debug);
  return outcome_of(build);
}

FoundFile FileSearch::check_kernel(const HostFile& vmlinux, const Bytes& build_id) {
  BuildFiles build{build_id};
  if (!build_id.empty()) {
    build.offer(vmlinux);
  } else if (could_run_on(*vmlinux.elf, device_)) {
    build.take(vmlinux);
  } else {
    return refusal(UnknownReason::wrong_machine, vmlinux);
  }
  if (build.first) build.look(id_roots_, paths_by_build_id(build.build_id()));
  FoundFile found = outcome_of(build);
  found.unverified = build_id.empty();
  return found;
}

FoundFile FileSearch::find_module(const MappedFile& module, bool may_download) {
  if (module.build_id.empty()) return {};
  BuildFiles build{module.build_id};
  build.look(id_roots_, paths_by_build_id(module.build_id));
  const auto& path = module.names.front()->path;
  if (path.ends_with(".ko")) build.look(roots_, {path});
  for (const auto& root : roots_) {
    const auto listed = modules_by_root_.try_emplace(root);
    if (listed.second) listed.first->second = list_modules(root);
    const auto same_name = listed.first->second.equal_range(module_name(path));
    for (auto each = same_name.first; each != same_name.second; ++each) build.look({root}, {each->second});
  }
  if (!build.symtab && may_download) download(build, Debuginfod::Kind::debug);
  return outcome_of(build);
}

}  // namespace sonde
