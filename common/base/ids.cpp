#include "common/base/ids.hpp"

#include <sys/utsname.h>

#include <cerrno>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/text.hpp"

namespace sonde {

std::string new_uuid() {
  const std::string path = "/proc/sys/kernel/random/uuid";
  const auto text = read_file(path);
  if (!text) throw SetupError{"cannot read " + path + ": " + error_text(errno), "mount /proc"};
  return std::string{trim(*text)};
}

std::string boot_id() { return std::string{trim(read_file("/proc/sys/kernel/random/boot_id").value_or(""))}; }

std::string host_name() {
  utsname names{};
  ::uname(&names);
  return names.nodename;
}

}  // namespace sonde
