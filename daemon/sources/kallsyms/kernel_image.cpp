#include "daemon/sources/kallsyms/kernel_image.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "common/base/ids.hpp"
#include "common/base/text.hpp"
#include "daemon/sources/elf_build_id.hpp"

namespace sonde {
namespace {

wire::Mapping kernel_code(std::string name, std::uint64_t start, std::uint64_t end) {
  wire::Mapping map;
  map.start = start;
  map.end = end;
  map.protection = 5;
  map.path = std::move(name);
  return map;
}

Bytes build_id_from_sysfs(const std::string& path) {
  return build_id_in_notes(as_bytes(read_file(path).value_or("")), std::endian::native);
}

// The address on the line that ends with " NAME", or 0.
std::uint64_t address_of(std::string_view lines, std::string_view spaced_name) {
  // find() would stop at every space.
  const auto* found = ::memmem(lines.data(), lines.size(), spaced_name.data(), spaced_name.size());
  if (found == nullptr) return 0;
  const auto end = static_cast<std::size_t>(static_cast<const char*>(found) - lines.data());
  auto line = lines.substr(lines.rfind('\n', end) + 1);
  return parse_number<std::uint64_t>(take_word(line), 16).value_or(0);
}

}  // namespace

// "NAME SIZE USERS USED_BY STATE 0xADDRESS [TAINT]"
std::vector<LoadedModule> parse_modules(std::string_view text) {
  std::vector<LoadedModule> modules;
  while (!text.empty()) {
    auto line = take_until(text, '\n');
    const std::string name{take_word(line)};
    const auto size = parse_number<std::uint64_t>(take_word(line));
    for (int skipped = 0; skipped < 2; ++skipped) take_word(line);
    const auto state = take_word(line);
    take_until(line, 'x');
    const auto start = parse_number<std::uint64_t>(take_word(line), 16).value_or(0);
    if (!size || start == 0) continue;
    modules.push_back({kernel_code('[' + name + ']', start, start + *size), state == "Loading", state == "Unloading"});
  }
  // From Linux 6.4 the size is a sum over parts that lie apart (kernel/module/procfs.c), and the code is the first.
  for (auto& module : modules) {
    for (const auto& other : modules) {
      if (other.map.start > module.map.start) module.map.end = std::min(module.map.end, other.map.start);
    }
  }
  return modules;
}

std::vector<LoadedModule> loaded_modules() {
  std::vector<LoadedModule> modules;
  for (auto& module : parse_modules(read_file("/proc/modules").value_or(""))) {
    const auto folder = "/sys/module/" + module.map.path.substr(1, module.map.path.size() - 2);
    module.map.build_id = build_id_from_sysfs(folder + "/notes/.note.gnu.build-id");
    const auto init_size = read_file(folder + "/initsize");
    // Its files go after its exit function has run, and before that is announced.
    if (!init_size && module.is_unloading) continue;
    module.is_loading = !module.is_unloading && (module.is_loading || init_size.value_or("0\n") != "0\n");
    modules.push_back(std::move(module));
  }
  return modules;
}

// A build ID is missing just after a module comes, and just before it goes.
bool is_same_load(const wire::Mapping& a, const wire::Mapping& b) {
  return a.start == b.start && a.path == b.path &&
         (a.build_id == b.build_id || a.build_id.empty() || b.build_id.empty());
}

// Without a build ID, only the count of announcements shows that a module has not been loaded anew.
std::string builds_identity(const std::vector<wire::Mapping>& modules) {
  std::string identity;
  for (const auto& map : modules) identity.append(map.path).append(as_text(map.build_id));
  // Hidden addresses give no maps.
  const bool is_known = modules.empty() ? read_file("/proc/modules").value_or("").empty()
                                        : std::ranges::none_of(modules, [](auto& map) { return map.build_id.empty(); });
  if (is_known) return identity;
  const auto count = read_file("/sys/kernel/uevent_seqnum");
  return identity + (count ? *count : new_uuid());
}

std::size_t image_lines_size(std::string_view lines) {
  const auto tab = lines.find('\t');
  return tab == std::string_view::npos ? lines.size() : lines.rfind('\n', tab) + 1;
}

std::string_view module_of_line(std::string_view line) {
  const auto tab = line.rfind('\t');
  return tab == std::string_view::npos ? std::string_view{} : line.substr(tab + 1);
}

KallsymsReader::KallsymsReader(std::vector<wire::Mapping> modules)
    : file_{"/proc/kallsyms"}, modules_{std::move(modules)} {
  for (const auto& map : modules_) last_loaded_.push_back({map});
}

// The file goes by the number of a line. If a module goes, or drops its init code, lines of the others are skipped.
void KallsymsReader::follow_modules() {
  const auto earlier = std::exchange(last_loaded_, loaded_modules());
  const auto now = [&](const wire::Mapping& map) {
    return std::ranges::find_if(last_loaded_, [&](const auto& module) { return is_same_load(module.map, map); });
  };
  std::erase_if(modules_, [&](const wire::Mapping& map) { return now(map) == last_loaded_.end(); });
  for (const LoadedModule& old : earlier) {
    const auto same = now(old.map);
    may_have_skipped_ = may_have_skipped_ || same == last_loaded_.end() || old.is_loading != same->is_loading;
  }
}

std::optional<std::string> KallsymsReader::next() {
  constexpr std::size_t chunk_size = 60'000;
  constexpr int most_rereadings = 3;
  auto lines = file_.next_lines(chunk_size);
  if (lines.empty()) {
    follow_modules();
    if (!std::exchange(may_have_skipped_, false) || modules_.empty() || rereadings_ == most_rereadings) return {};
    ++rereadings_;
    file_ = LineReader{"/proc/kallsyms"};
    return lines;
  }
  if (rereadings_ != 0) lines.erase(0, image_lines_size(lines));
  if (text_.start == 0) text_.start = address_of(lines, " _text\n");
  if (text_.start == 0) text_.start = address_of(lines, " _stext\n");
  if (text_.end == 0) text_.end = address_of(lines, " _etext\n");
  const auto image_part = image_lines_size(lines);
  if (image_part == lines.size()) return lines;

  follow_modules();
  auto chosen = lines.substr(0, image_part);
  for (auto rest = std::string_view{lines}.substr(image_part); !rest.empty();) {
    const auto line = take_until(rest, '\n');
    const auto module = module_of_line(line);
    // Code that the kernel generates is listed as if it were a module.
    const bool has_no_map = module.empty() || module == "[bpf]" || module.starts_with("[__builtin__");
    if (has_no_map || std::ranges::find(modules_, module, &wire::Mapping::path) != modules_.end()) {
      chosen.append(line).append("\n");
    }
  }
  return chosen;
}

std::optional<wire::Mapping> kernel_map(const KernelText& text) {
  if (text.end == 0) return std::nullopt;
  auto map = kernel_code("[kernel.kallsyms]", text.start, text.end);
  map.build_id = build_id_from_sysfs("/sys/kernel/notes");
  return map;
}

wire::Scan kernel_scan(std::vector<wire::Mapping> maps, std::uint64_t time_ns) {
  return {{{wire::Process::kernel_pid, time_ns, false, {}, std::move(maps)}}};
}

}  // namespace sonde
