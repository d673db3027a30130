#include "daemon/sources/kallsyms/generated_code.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "daemon/sources/line_reader.hpp"
#include "daemon/sources/tracefs.hpp"

namespace sonde {
namespace {

// From include/uapi/linux/bpf.h, which an old toolchain lacks.
constexpr int next_bpf_program = 11;
constexpr int next_bpf_link = 31;

// IDs are not used again. Returns the error that ended the list, which is ENOENT after the last.
int append_bpf_ids([[maybe_unused]] int command, [[maybe_unused]] std::string& out) {
#ifdef SYS_bpf
  constexpr int most_ids = 4096;
  std::array<std::uint32_t, 3> attributes{};  // start_id, next_id, open_flags
  for (int count = 0; count < most_ids; ++count) {
    if (::syscall(SYS_bpf, command, attributes.data(), sizeof attributes) != 0) return errno;
    attributes[0] = attributes[1];
    out.append(std::to_string(attributes[0])).append(" ");
  }
#endif
  return E2BIG;
}

std::optional<std::string> bpf_identity() {
  auto identity = read_file("/proc/sys/net/core/bpf_jit_kallsyms").value_or("");
  if (identity == "0\n") return identity;
  const bool may_list_programs = !identity.empty();
  // Hardening hides them too (bpf_jit_kallsyms_enabled).
  for (const char* file : {"/proc/sys/net/core/bpf_jit_enable", "/proc/sys/net/core/bpf_jit_harden"})
    identity += read_file(file).value_or("");
  const int error = append_bpf_ids(next_bpf_program, identity);
  // A sandbox may pretend that there is no such call.
  if (error == ENOSYS && !path_exists("/proc/sys/kernel/unprivileged_bpf_disabled")) return identity;
  // Such a kernel is older than both the IDs and the symbols.
  if (error == EINVAL && !may_list_programs) return identity;
  if (error != ENOENT) return std::nullopt;
  // A link may bring a trampoline. Kernels before 5.8 have none, and refuse.
  if (append_bpf_ids(next_bpf_link, identity.append("/")) == E2BIG) return std::nullopt;
  return identity;
}

}  // namespace

std::optional<std::string> generated_code_identity(std::string_view arch) {
  auto identity = bpf_identity();
  if (!identity) return std::nullopt;
  try {
    const auto top = find_tracefs();
    *identity += top.try_read("kprobe_events").value_or("");
    // Only x86 gives tracers trampolines, and this file goes through every function.
    if (arch.find("86") != std::string_view::npos) *identity += LineReader{top.path("enabled_functions")}.next_lines(1);
  } catch (const SetupError&) {
    return std::nullopt;  // There may be probes that we cannot see.
  }
  return identity;
}

}  // namespace sonde
