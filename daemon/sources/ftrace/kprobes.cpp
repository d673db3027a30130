#include "daemon/sources/ftrace/kprobes.hpp"

#include <algorithm>
#include <cctype>
#include <cerrno>

#include "common/base/text.hpp"

namespace sonde {
namespace {

bool is_probe_kind(std::string_view word) {
  return word == "p" || (word.starts_with('r') && word.find_first_not_of("0123456789", 1) == std::string_view::npos);
}

// The log's entries read "[time] trace_kprobe: error: WHAT", then the command.
std::string last_kernel_complaint(const std::string& log) {
  constexpr std::string_view mark = "error: ";
  const auto start = log.rfind(mark);
  if (start == std::string::npos) return {};
  auto rest = std::string_view{log}.substr(start + mark.size());
  return std::string{take_until(rest, '\n')};
}

}  // namespace

KprobeDefinition define_kprobe(std::string_view spec, std::string_view group) {
  auto rest = trim(spec);
  auto after_first = rest;
  auto name = take_word(after_first);
  auto kind = take_until(name, ':');
  if (is_probe_kind(kind)) {
    rest = trim(after_first);
  } else {
    kind = "p";
    name = {};
  }
  // A second line would be a second command, outside our group.
  if (rest.empty() || rest.find('\n') != std::string_view::npos) {
    throw SetupError{"'" + std::string{spec} + "' is not a kprobe", "give one such as 'p:opened do_sys_openat2'"};
  }
  std::string event{name.substr(name.find('/') + 1)};
  if (event.empty()) {
    auto words = rest;
    event.append(take_word(words)).append(kind == "p" ? "" : "_return");
    std::ranges::replace_if(
        event, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    if (std::isdigit(static_cast<unsigned char>(event.front())) != 0) event.insert(0, "at_");
  }
  return {event, std::string{kind}.append(":").append(group).append("/").append(event).append(" ").append(rest)};
}

void add_kprobe(const TraceFolder& top, const std::string& line) {
  if (!top.has("kprobe_events")) {
    throw SetupError{"this kernel has no kprobe events", "build it with CONFIG_KPROBE_EVENTS=y"};
  }
  const auto earlier_log = top.try_read("error_log");
  // The file is shared, and truncating it would delete everyone's probes.
  if (top.try_append("kprobe_events", line + '\n')) return;
  auto reason = errno == ENOENT ? "no such symbol" : error_text(errno);
  if (const auto log = top.try_read("error_log"); log && log != earlier_log)
    reason += ": " + last_kernel_complaint(*log);
  throw SetupError{"the kernel refused the kprobe '" + line + "': " + reason,
                   "check the symbol in /proc/kallsyms, and the syntax in the kernel's kprobetrace document"};
}

bool remove_kprobes(const TraceFolder& top, std::string_view name) {
  const auto probes = top.try_read("kprobe_events").value_or("");
  bool any = false;
  for (std::string_view rest = probes; !rest.empty();) {
    auto line = take_until(rest, '\n');
    auto probe = take_word(line);
    take_until(probe, ':');
    if (name.ends_with('/') ? probe.starts_with(name) : probe == name)
      any = top.try_append("kprobe_events", std::string{"-:"}.append(probe) + '\n') || any;
  }
  return any;
}

}  // namespace sonde
