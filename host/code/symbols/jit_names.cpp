#include "host/code/symbols/jit_names.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/abi/elf_layout.hpp"
#include "common/base/text.hpp"
#include "host/code/symbols/search_paths.hpp"

namespace sonde {
namespace {

// Anybody can write in /tmp.
File open_own_jit_map(const std::string& path) {
  struct stat status {};
  const auto is_ours = [&] { return S_ISREG(status.st_mode) && (status.st_uid == 0 || status.st_uid == ::geteuid()); };
  if (::lstat(path.c_str(), &status) != 0 || !is_ours()) return {};
  File file = File::try_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  return file && ::fstat(file.descriptor(), &status) == 0 && is_ours() ? std::move(file) : File{};
}

void read_jit_map(const File& file, JitTable& table) {
  struct stat status {};
  if (::fstat(file.descriptor(), &status) != 0) return;
  const auto whole = static_cast<std::uint64_t>(status.st_size);
  const auto size = std::min(whole, JitSymbol::largest_map);
  const Bytes bytes = ranges_of(file)(whole - size, static_cast<std::size_t>(size));
  auto lines = as_text(bytes);
  if (size < whole) take_until(lines, '\n');
  table.add(lines);
}

}  // namespace

void JitTable::add(std::string_view lines) {
  for (std::string_view rest = texts_.emplace_back(lines); !rest.empty();) {
    const auto symbol = parse_jit_line(take_until(rest, '\n'));
    if (!symbol) continue;
    auto next = symbols_.upper_bound(symbol->start);
    while (next != symbols_.end() && next->second.start < symbol->end) next = symbols_.erase(next);
    symbols_.emplace_hint(next, symbol->end, *symbol);
  }
}

std::optional<JitSymbol> JitTable::find(std::uint64_t address) const {
  const auto found = symbols_.upper_bound(address);
  return found != symbols_.end() && found->second.start <= address ? std::optional{found->second} : std::nullopt;
}

JitNames::JitNames(std::vector<std::string> sysroots, const Device& device)
    : sysroots_{std::move(sysroots)}, device_{device} {}

std::optional<CodeName> JitNames::name(const JitAddress& code, std::string_view memory) {
  Process& process = processes_[{code.pid, code.began_ns}];
  for (; process.pieces_seen < device_.jit_lines.size(); ++process.pieces_seen) {
    const JitLines& lines = device_.jit_lines[process.pieces_seen];
    if (lines.pid != code.pid || code.began_ns < lines.from_ns || code.began_ns > lines.until_ns) continue;
    process.recorded.add(lines.text);
    process.has_recorded = true;
  }
  const HostMap* on_host = process.has_recorded ? nullptr : &host_map_of(code.pid);
  const auto symbol = (on_host != nullptr ? on_host->table : process.recorded).find(code.address);
  if (!symbol) return std::nullopt;
  return CodeName{memory, symbol->name, code.address - symbol->start, std::nullopt,
                  on_host != nullptr ? &on_host->found : nullptr};
}

// Nothing shows which process wrote such a file, so its names are unverified. sonded takes the maps along, and what
// lies in the host's /tmp is then some other process's.
const JitNames::HostMap& JitNames::host_map_of(std::int32_t pid) {
  const auto [known, is_new] = host_maps_.try_emplace(pid);
  HostMap& map = known->second;
  if (!is_new) return map;
  const auto path = "/tmp/" + jit_map_name(pid);
  const auto take = [&map](const File& file, const std::string& host_path) {
    if (!file || map.found.unverified) return;
    read_jit_map(file, map.table);
    map.found.unverified = true;
    map.found.host_path = host_path;
  };
  for (const auto& root : sysroots_) take(open_inside(root, path), HostFile{nullptr, root, path}.host_path());
  if (sysroots_.empty() && !device_.recorder.starts_with("sonded")) take(open_own_jit_map(path), path);
  return map;
}

}  // namespace sonde
