#include "host/code/symbols/file_search.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "common/base/file.hpp"
#include "host/code/symbols/content_search.hpp"
#include "host/code/symbols/function_list.hpp"
#include "host/code/symbols/go_table.hpp"
#include "host/code/symbols/machine_family.hpp"
#include "host/code/symbols/split_search.hpp"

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
  return {elf ? std::make_shared<ElfFile>(std::move(*elf)) : nullptr, "", std::move(label), elf ? "" : "it is not ELF",
          true};
}

std::shared_ptr<const ElfFile> elf_of(const std::optional<HostFile>& file) { return file ? file->elf : nullptr; }

std::string flaw_sentence(const HostFile& file) {
  return fmt::format("{} was not used: {}; put a whole and readable copy there", file.host_path(), file.flaw);
}

// Free of links. Nothing for a file that is in the recording, or in another file.
std::optional<HostPlace> real_place(const HostFile& file) {
  if (file.root.empty()) {
    std::error_code error;
    const std::string real = file.elf->file() ? std::filesystem::canonical(file.path, error) : "";
    return real.empty() ? std::nullopt : std::optional{HostPlace{"/", real}};
  }
  const auto real = resolve_inside(file.root, file.path);
  return real ? std::optional{HostPlace{file.root, *real}} : std::nullopt;
}

}  // namespace

std::shared_ptr<SysrootIndexes> new_sysroot_indexes() { return std::make_shared<SysrootIndexes>(); }

std::optional<HostFile> HostFile::open(const std::string& root, const std::string& path) {
  auto opened = open_elf_at({root, path});
  if (!opened) return std::nullopt;
  return HostFile{opened->elf ? std::make_shared<ElfFile>(std::move(*opened->elf)) : nullptr, root, path, opened->flaw,
                  root == file_cache_root()};
}

void BuildFiles::offer(const HostFile& file) {
  const auto belongs = [&] {
    const auto id = file.elf->build_id();
    if (!id.empty() && !build_id_.empty()) return id == build_id_;
    return link_ && debug_link_crc(file.elf->file()) == link_->crc;
  };
  if (file.elf && belongs()) return take(file);
  if (!refused) refused = file;
  if (!file.elf) flawed.push_back(file);
}

void BuildFiles::look(const std::vector<std::string>& roots, const std::vector<std::string>& paths) {
  for (const auto& path : paths) {
    for (const auto& root : roots) {
      if (is_whole()) return;
      const auto resolved = resolve_inside(root, path);
      if (!resolved || !seen_.insert(root + *resolved).second) continue;
      if (const auto file = HostFile::open(root, path)) offer(*file);
    }
  }
}

void BuildFiles::take(const HostFile& file) {
  const ElfFile& elf = *file.elf;
  if (!first) first = file;
  roots_taken_from.push_back(file.root);
  if (build_id_.empty()) build_id_ = elf.build_id();
  if (!link_) link_ = debug_link(elf);
  if (!program && elf.has_code()) program = file;
  // A debug file's table may be fuller than that of a program which lost only its local symbols.
  const bool is_first_debug = !debug && elf.has_dwarf();
  if ((!symtab || is_first_debug) && elf.has_symtab()) symtab = file;
  if (is_first_debug) debug = file;
  if (!debug_frame && (elf.section(".debug_frame") || elf.section(".zdebug_frame"))) debug_frame = file;
}

FileSearch::FileSearch(const std::vector<std::string>& sysroots, const Device& device,
                       std::shared_ptr<SysrootIndexes> indexes)
    : device_{device},
      has_sysroots_{!sysroots.empty()},
      indexes_{std::move(indexes)},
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
  if (const auto identity = FileIdentity::decode(file.build_id)) {
    std::vector<HostPlace> places;
    for (const auto& root : roots_) {
      for (const auto& path : paths) places.push_back({root, path});
      if (!has_sysroots_ || paths.empty()) continue;
      std::ranges::copy(indexes_->of(root).named(file_name_of(paths.front())), std::back_inserter(places));
    }
    BuildFiles build{{}};
    take_by_content(build, *identity, places);
    if (build.first) look_for_debug_files(build, paths);
    if (build.first || (identity->content && identity->content->size != 0)) return with_symbols(build);
    if (identity->content || std::ranges::any_of(file.names, &MapName::deleted)) return refusal(UnknownReason::deleted);
  }
  if (gnu_build_id(file.build_id).empty()) {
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
  if (refused && !refused->elf) warnings_.insert(flaw_sentence(*refused));
  return refusal(refused ? UnknownReason::wrong_machine : UnknownReason::not_found, refused);
}

void FileSearch::look_for_debug_files(BuildFiles& build, const std::vector<std::string>& paths) {
  build.look(id_roots_, paths_by_build_id(build.build_id()));
  const std::string link = build.link() ? build.link()->name : "";
  for (const auto& path : paths) build.look(roots_, debug_file_paths(path, link));
  // The program may have been reached by a link, and its debug file lies by its real name.
  const auto look_by_program = [&] {
    const auto real = build.program && !build.program->is_foreign ? real_place(*build.program) : std::nullopt;
    if (!real) return;
    const auto beside = debug_file_paths(real->path, build.link() ? build.link()->name : "");
    build.look(roots_, beside);
    build.look({real->root}, beside);
  };
  look_by_program();
  const bool had_program = build.program.has_value();
  std::vector<std::string> names;
  for (const auto& path : paths) names.insert(names.end(), {file_name_of(path), file_name_of(path) + ".debug"});
  look_everywhere(build, names);
  if (!had_program) look_by_program();
  if (!build.debug) download(build, Debuginfod::Kind::debug);
  if (!build.program) download(build, Debuginfod::Kind::program);
}

// Names find a debug file that has only a CRC to go by, and show which files were meant to serve and do not.
void FileSearch::look_everywhere(BuildFiles& build, const std::vector<std::string>& names) {
  const auto look_in_each = [&](const auto& places_in) {
    for (const auto& root : roots_) {
      if (!has_sysroots_ || build.is_whole()) return;
      for (const HostPlace& place : places_in(indexes_->of(root))) {
        const auto taken = build.roots_taken_from.size();
        build.look({place.root}, {place.path});
        if (build.roots_taken_from.size() != taken) indexes_->mark_useful(root);  // A link may have led out of it.
      }
    }
  };
  look_in_each([&](const SysrootIndex& index) { return index.with_build_id(build.build_id()); });
  auto all_names = names;
  if (build.link()) all_names.insert(all_names.begin(), file_name_of(build.link()->name));
  for (const auto& name : all_names) look_in_each([&](const SysrootIndex& index) { return index.named(name); });
}

void FileSearch::download(BuildFiles& build, Debuginfod::Kind kind) {
  auto found = debuginfod_.find(kind, build.build_id());
  if (found.file) build.offer(host_file(ElfFile::open(std::move(found.file)), std::move(found.path)));
}

// The paths in debug information are the build machine's, which may well be this one.
bool FileSearch::may_lead_out(const HostFile& file) const { return has_sysroots_ && !file.is_foreign; }

std::shared_ptr<const ElfFile> FileSearch::find_shared_dwarf(const HostFile& debug, const SharedDwarfLink& link) {
  BuildFiles build{link.build_id};
  const auto real = debug.is_foreign ? std::nullopt : real_place(debug);
  build.look(roots_, shared_dwarf_paths(real ? real->path : "/", link.path));
  if (!build.first) build.look(id_roots_, paths_by_build_id(link.build_id));
  if (!build.first && real && may_lead_out(debug)) {
    std::error_code error;
    build.look({"/"}, shared_dwarf_paths(std::filesystem::absolute(real->host_path(), error), link.path));
  }
  if (!build.first) look_everywhere(build, {file_name_of(link.path)});
  if (!build.first) download(build, Debuginfod::Kind::debug);
  note_outcome(build);
  if (!build.first) return nullptr;
  auto strings = wrap_shared_strings(*build.first->elf);
  return strings ? std::make_shared<ElfFile>(std::move(*strings)) : build.first->elf;
}

void FileSearch::attach_shared_dwarf(const HostFile& debug) {
  const auto link = shared_dwarf_link(*debug.elf);
  if (!link) return;
  auto& shared = shared_dwarf_[link->build_id];
  if (!shared) shared = find_shared_dwarf(debug, *link);
  if (!shared) {
    warnings_.insert(
        fmt::format("{}: some inlined functions and types have no names, which dwz moved to {} (build ID {}); give "
                    "--sysroot DIR with that file",
                    debug.host_path(), link->path, to_hex(link->build_id)));
  }
  debug.elf->set_shared_dwarf(shared);
}

void FileSearch::attach_split_search(const BuildFiles& build) {
  ElfFile& debug = *build.debug->elf;
  if (debug.split_search() != nullptr) return;
  SplitSearch::Places places{{}, {}, roots_, has_sysroots_ ? roots_ : std::vector<std::string>{}};
  if (may_lead_out(*build.debug)) places.roots.emplace_back("/");
  for (const auto& file : {build.debug, build.program}) {
    const auto real = file && !file->is_foreign ? real_place(*file) : std::nullopt;
    if (!real) continue;
    places.packages.push_back({real->root, real->path + ".dwp"});
    places.folders.push_back({real->root, folder_of(real->path)});
  }
  debug.set_split_search(std::make_shared<SplitSearch>(debug.abi(), std::move(places), indexes_));
}

void FileSearch::note_outcome(const BuildFiles& build) {
  indexes_->mark_sought(build.build_id());
  for (const auto& root : build.roots_taken_from) indexes_->mark_useful(root);
  for (const auto& file : {build.first, build.program, build.symtab, build.debug, build.debug_frame}) {
    if (file) used_.push_back(*file);
  }
  if (build.is_whole()) return;
  for (const HostFile& file : build.flawed) {
    // This machine's own file at a device's path can be anything.
    if (!has_sysroots_ && file.root == "/" && !file.path.starts_with("/usr/lib/debug/")) continue;
    warnings_.insert(flaw_sentence(file));
  }
}

std::vector<std::string> FileSearch::warnings() const {
  auto of_files = warnings_;
  for (const HostFile& file : used_) {
    if (!file.elf->damage().empty()) {
      of_files.insert(fmt::format("{} is damaged, so names or lines may be missing: {}; replace it", file.host_path(),
                                  file.elf->damage()));
    }
    const SplitSearch* split = file.elf->split_search();
    if (const auto missing = split != nullptr ? split->shortfall() : std::nullopt) {
      of_files.insert(file.host_path() + ": " + *missing);
    }
  }
  std::vector<std::string> all;
  for (const auto& root : roots_) {
    for (auto& warning : indexes_->warnings(root, lacks_names_)) all.push_back(std::move(warning));
  }
  all.insert(all.end(), of_files.begin(), of_files.end());
  if (debuginfod_.failure()) all.push_back(*debuginfod_.failure());
  return all;
}

FoundFile FileSearch::outcome_of(BuildFiles& build) {
  note_outcome(build);
  if (!build.first)
    return refusal(build.refused ? UnknownReason::build_id_differs : UnknownReason::not_found, build.refused);
  if (!build.symtab && build.program) {
    const auto mini =
        host_file(mini_debug_info(*build.program->elf), "the .gnu_debugdata of " + build.program->host_path());
    if (mini.elf) {
      build.take(mini);
      used_.push_back(mini);
    }
  }
  for (const auto& file : {build.symtab, build.debug, build.debug_frame}) {
    if (file && build.program && file->elf != build.program->elf) file->elf->align_with(*build.program->elf);
  }
  if (build.debug) {
    attach_shared_dwarf(*build.debug);
    attach_split_search(build);
  }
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
  // The vdso, which is held in memory, is always stripped.
  lacks_names_ = lacks_names_ || (!found.symtab && (!found.program || found.program->file()));
  if (!build.first) return found;
  const ElfFile& layout = found.program ? *found.program : *build.first->elf;
  if (found.program) found.go = GoTable::find(*found.program);
  found.symbols.emplace(layout.segments(), list_functions(found.program.get(), found.symtab.get()));
  return found;
}

FoundFile FileSearch::find_kernel(const Bytes& build_id, bool may_download) {
  if (build_id.empty()) return {};
  BuildFiles build{build_id};
  build.look(id_roots_, paths_by_build_id(build_id));
  build.look(roots_, vmlinux_paths(device_.kernel_release));
  if (!build.debug) look_everywhere(build, {"vmlinux"});
  if (!build.symtab && may_download) download(build, Debuginfod::Kind::debug);
  lacks_names_ = lacks_names_ || (!build.symtab && may_download);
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
  if (build.first && !build.debug) look_everywhere(build, {});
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
  if (!build.debug) look_everywhere(build, {module_name(path) + ".ko"});
  if (!build.symtab && may_download) download(build, Debuginfod::Kind::debug);
  lacks_names_ = lacks_names_ || (!build.symtab && may_download);
  return outcome_of(build);
}

}  // namespace sonde
