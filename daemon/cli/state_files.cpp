#include "daemon/cli/state_files.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.hpp"
#include "common/link/trust.hpp"
#include "daemon/sources/log.hpp"
#include "daemon/sources/storage.hpp"

namespace sonde {
namespace {

constexpr const char* usual_key = "/var/lib/sonde/sonded.key";  // As in systemd/sonded.conf.
constexpr const char* image_key = "/etc/sonde/sonded.key";

// Every image has RAM at one of these.
std::string folder_in_ram() {
  return path_exists("/run") && !storage_at("/run/sonde").read_only ? "/run/sonde" : "/var/run/sonde";
}

bool keeps_files(const std::string& path) {
  const auto storage = storage_at(path);
  return !storage.in_ram && !storage.read_only;
}

// A key that lasts comes first, and then one that exists, since a host may hold it.
std::string place_of_key() {
  if (path_exists(usual_key) && !storage_at(usual_key).in_ram) return usual_key;
  if (path_exists(image_key)) return image_key;
  if (path_exists(usual_key) || keeps_files(usual_key)) return usual_key;
  if (keeps_files(image_key) && ::access("/etc/sonde", W_OK) == 0) return image_key;
  if (!storage_at(usual_key).read_only) return usual_key;
  const auto folder = folder_in_ram();
  ::mkdir(folder.c_str(), 0700);
  return folder + "/sonded.key";
}

}  // namespace

std::string provide_key(const std::string& wanted) {
  auto path = wanted == usual_key ? place_of_key() : wanted;
  if (path_exists(path)) {
    if (path != wanted) log_line("the key is " + path);
    return path;
  }
  make_key_file(path);
  log_line("made a new key in " + path + "; copy it to the host as a file of mode 0600, such as with: (umask 077; " +
           "ssh root@DEVICE cat " + path + " > device.key)");
  if (storage_at(path).in_ram) {
    log_line("warning: the key " + path + " lies in RAM, so the next boot makes another; " +
             (wanted == usual_key ? std::string{"put one at "} + image_key + ", or " : "") +
             "set key to a file on flash");
  }
  return path;
}

FlightSettings with_writable_folder(FlightSettings settings) {
  if (settings.folder == FlightSettings{}.folder && storage_at(settings.folder).read_only)
    settings.folder = folder_in_ram() + "/snapshots";
  return settings;
}

}  // namespace sonde
