#include "host/remote/ssh_daemons.hpp"

#include <elf.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/text.hpp"

namespace sonde {
namespace {

struct DaemonKind {
  std::string_view machine;
  std::string_view folder;
  unsigned elf_machine;
  bool has_preset;
};

// A machine's best kind comes first.
constexpr auto daemon_kinds = std::to_array<DaemonKind>({
    {"armv5tel", "armel", EM_ARM, true},
    {"armv5tejl", "armel", EM_ARM, true},
    {"armv6l", "armel", EM_ARM, true},  // Debian's armhf needs ARMv7.
    {"armv7l", "armhf", EM_ARM, true},
    {"armv7l", "armel", EM_ARM, true},
    {"armv8l", "armhf", EM_ARM, true},
    {"aarch64", "arm64", EM_AARCH64, true},
    {"aarch64", "armhf", EM_ARM, true},
    {"s390x", "s390x", EM_S390, true},
    {"ppc", "ppc32", EM_PPC, true},
    {"ppc64", "ppc64", EM_PPC64, false},
    {"ppc64", "ppc32", EM_PPC, true},
    {"x86_64", "amd64", EM_X86_64, true},
});

std::vector<std::string> daemon_roots(const std::filesystem::path& bin) {
  std::vector<std::string> roots;
  const char* chosen = std::getenv("SONDE_DAEMONS");
  for (std::string_view rest = chosen ? chosen : ""; !rest.empty();) {
    if (const auto root = take_until(rest, ':'); !root.empty()) roots.emplace_back(root);
  }
  if (bin.empty()) return roots;
  roots.push_back(bin.parent_path() / "lib/sonde");
  if (path_exists(bin.parent_path() / "CMakeCache.txt")) roots.push_back(bin.parent_path().parent_path());
  return roots;
}

std::string daemon_in(const std::string& folder) {
  if (path_exists(folder + "/sonded")) return folder + "/sonded";
  // In a build tree. Ninja alone does not renew the stripped copy.
  const auto stripped = folder + "/sonded.stripped";
  const auto whole = folder + "/bin/sonded";
  std::error_code absent;  // That gives the earliest time.
  return std::filesystem::last_write_time(stripped, absent) >= std::filesystem::last_write_time(whole, absent)
             ? stripped
             : whole;
}

bool is_program_for(std::string_view text, unsigned elf_machine, std::endian byte_order) {
  const auto bytes = as_bytes(text);
  const bool big = byte_order == std::endian::big;
  if (bytes.size() < sizeof(Elf32_Ehdr) || !text.starts_with(ELFMAG)) return false;
  const auto field = bytes.subspan(offsetof(Elf32_Ehdr, e_machine), 2);
  return bytes[EI_DATA] == (big ? ELFDATA2MSB : ELFDATA2LSB) &&
         (elf_machine == EM_NONE || elf_machine == field[big ? 0 : 1] * 256U + field[big ? 1 : 0]);
}

}  // namespace

DaemonFile find_daemon(const std::string& machine, std::endian byte_order) {
  // The board's word becomes part of a path.
  if (machine.empty() || machine.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    throw SetupError{"the board's 'uname -m' gave '" + printable(machine) + "'", "check that it runs Linux"};
  }
  std::vector<DaemonKind> kinds;
  std::ranges::copy_if(daemon_kinds, std::back_inserter(kinds), [&](auto kind) { return kind.machine == machine; });
  // A folder with the machine's own name serves any machine.
  if (std::ranges::count(kinds, machine, &DaemonKind::folder) == 0)
    kinds.push_back({machine, machine, kinds.empty() ? EM_NONE : kinds.front().elf_machine, false});

  std::error_code ignored;
  const auto bin = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
  const auto roots = daemon_roots(bin);
  std::vector<std::pair<std::string, unsigned>> candidates;
  for (const auto& kind : kinds) {
    for (const auto& root : roots)
      candidates.emplace_back(daemon_in(root + '/' + std::string{kind.folder}), kind.elf_machine);
  }
  // A board like this machine may have the libraries for its daemon.
  if (kinds.front().elf_machine != EM_NONE) candidates.emplace_back(bin / "sonded", kinds.front().elf_machine);
  for (const auto& [path, elf_machine] : candidates) {
    auto bytes = read_file(path);
    if (bytes && is_program_for(*bytes, elf_machine, byte_order)) return {path, std::move(*bytes)};
  }
  const std::string folder{kinds.front().folder};
  throw SetupError{
      "found no sonded for a " + std::string{byte_order == std::endian::big ? "big" : "little"} + "-endian " + machine +
          " board under " + join(roots, ", "),
      (kinds.front().has_preset ? "in Sonde's source, run 'scripts/build " + folder + "'; or put" : "put") +
          " a static one at DIR/" + folder + "/sonded and set SONDE_DAEMONS=DIR"};
}

}  // namespace sonde
