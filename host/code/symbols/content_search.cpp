#include "host/code/symbols/content_search.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace sonde {
namespace {

bool has_every_function_of(const ElfFile& copy, const ElfFile& original) {
  const auto names_of = [](const ElfFile& elf) {
    std::set<std::pair<std::uint64_t, std::string>> names;
    for (auto& function : elf.functions()) names.emplace(function.address, std::move(function.name));
    return names;
  };
  return std::ranges::includes(names_of(copy), names_of(original));
}

std::optional<HostFile> fetched_copy(const FileIdentity& identity) {
  const auto cache = file_cache_root();
  if (cache.empty()) return std::nullopt;
  const bool knows_content = identity.content && identity.content->size != 0;
  auto file = knows_content ? HostFile::open(cache, content_path(*identity.content)) : std::nullopt;
  if (!file) file = HostFile::open(cache, stamp_path(identity.stamp));
  if (!file || !file->elf || (knows_content && content_of(file->elf->file()) != identity.content)) return std::nullopt;
  return file;
}

}  // namespace

std::string content_path(const FileContent& content) { return "/by-content/" + to_hex(content.encode()); }

std::string stamp_path(std::uint64_t stamp) { return fmt::format("/by-stamp/{:016x}", stamp); }

void take_by_content(BuildFiles& build, const FileIdentity& identity, const std::vector<HostPlace>& places) {
  auto original = fetched_copy(identity);
  const auto wanted = original ? content_of(original->elf->file()) : identity.content;
  if (!wanted || wanted->size == 0) return;
  std::vector<std::pair<HostFile, bool>> copies;  // Of the same code, and whether each has a symbol table.
  for (const HostPlace& place : places) {
    const auto file = HostFile::open(place.root, place.path);
    const auto content = file && file->elf ? content_of(file->elf->file(), wanted->has_sections) : std::nullopt;
    if (content == wanted) {
      original = file;  // Its debug file may lie beside it.
    } else if (content && content->code_hash == wanted->code_hash && content->code_hash != 0) {
      copies.emplace_back(*file, file->elf->has_symtab());
    } else if (!build.refused) {
      build.refused = file;
    }
  }
  if (original) build.take(*original);
  // Two programs can differ in nothing but their functions' names.
  for (const auto& [copy, has_symtab] : copies) {
    if (!wanted->has_symtab || !has_symtab || (original && has_every_function_of(*copy.elf, *original->elf))) {
      build.take(copy);
    } else if (!build.refused) {
      build.refused = copy;
    }
  }
}

}  // namespace sonde
