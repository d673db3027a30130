#include "daemon/sources/description.hpp"

#include <sys/personality.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/base/ids.hpp"
#include "daemon/sources/cpu_list.hpp"

namespace sonde {
namespace {

// Under the linux32 personality, a 64-bit kernel gives the name of its 32-bit relative.
utsname kernel_names() {
  constexpr unsigned long query = 0xffffffff;
  const auto persona = static_cast<unsigned long>(::personality(query));
  const bool disguised = (persona & PER_MASK) == PER_LINUX32;
  if (disguised) ::personality(persona & ~static_cast<unsigned long>(PER_MASK));
  utsname names{};
  ::uname(&names);
  if (disguised) ::personality(persona);
  return names;
}

}  // namespace

std::string kernel_arch() { return kernel_names().machine; }

wire::Description describe_device() {
  wire::Description description;
  description.recording_id = new_uuid();
  description.boot_id = boot_id();
  description.format = wire::format_version;
  description.recorder = "sonded " SONDE_VERSION;
  const auto names = kernel_names();
  description.hostname = names.nodename;
  description.arch = names.machine;
  description.kernel_release = names.release;

  description.word_size = sizeof(long);
  description.big_endian = std::endian::native == std::endian::big;
  description.page_size = static_cast<std::uint32_t>(::sysconf(_SC_PAGESIZE));
  description.cpus = static_cast<std::uint32_t>(cpus_that_are("online").size());

  description.clock = monotonic_trace_clock;
  return description;
}

}  // namespace sonde
