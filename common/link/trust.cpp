#include "common/link/trust.hpp"

#include <fcntl.h>
#include <mbedtls/md.h>
#include <poll.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/text.hpp"

namespace sonde {
namespace {

bool wait_for_entropy() {
  const File pool = File::try_open("/dev/random", O_RDONLY);
  pollfd wait{pool.descriptor(), POLLIN, 0};
  while (pool && ::poll(&wait, 1, -1) < 0 && errno == EINTR) continue;
  return wait.revents == POLLIN;
}

// Before Linux 3.17. /dev/urandom answers even before it is seeded, so /dev/random must have been ready once.
bool fill_from_device(std::span<std::uint8_t> bytes) {
  static bool seeded = false;
  seeded = seeded || wait_for_entropy();
  if (!seeded) return false;
  const File generator = File::try_open("/dev/urandom", O_RDONLY);
  return generator && generator.read_fully(bytes) == bytes.size();
}

constexpr std::string_view identity_label = "sonde key identity 1";
constexpr std::string_view key_suffix = ".key";

Key key_of(const Secret& secret) {
  std::array<std::uint8_t, 32> digest{};
  if (mbedtls_md_hmac(mbedtls_md_info_from_type(MBEDTLS_MD_SHA256), secret.data(), secret.size(),
                      as_bytes(identity_label).data(), identity_label.size(), digest.data()) != 0) {
    throw system_failure("derive the key's identity", ENOMEM);
  }
  return {secret, to_hex(ByteView{digest}.first(16)), ""};
}

bool parse_secret(std::string_view digits, Secret& secret) {
  if (digits.size() != 2 * secret.size()) return false;
  for (std::size_t i = 0; i < secret.size(); ++i) {
    const auto byte = parse_number<std::uint8_t>(digits.substr(2 * i, 2), 16);
    if (!byte) return false;
    secret[i] = *byte;
  }
  return true;
}

SetupError no_key(const std::string& path, const std::string& why) {
  return {printable(path) + " is not a key file: " + why, "make one with 'sonde keygen FILE', and copy it as it is"};
}

Key read_key(const File& file, const std::string& path) {
  struct stat status {};
  if (!file || ::fstat(file.descriptor(), &status) != 0) throw system_failure("open the key " + printable(path), errno);
  if (S_ISDIR(status.st_mode)) throw system_failure("read the key " + printable(path), EISDIR);
  if ((status.st_mode & (S_IRGRP | S_IWGRP | S_IROTH | S_IWOTH)) != 0) {
    throw SetupError{"others can read or change the key " + printable(path), "run: chmod 600 " + printable(path)};
  }
  Wiped<largest_key_file + 1> text;
  const auto size = file.read_fully(text);
  if (!size) throw system_failure("read the key " + printable(path), errno);
  if (*size > largest_key_file) throw no_key(path, "it is over " + std::to_string(largest_key_file) + " bytes");
  return parse_key(as_text(ByteView{text}.first(*size)), path);
}

}  // namespace

bool fill_randomly(std::span<std::uint8_t> bytes) {
  constexpr std::size_t most_at_once = 256;
  for (std::size_t done = 0; done < bytes.size(); done += most_at_once) {
    if (::getentropy(&bytes[done], std::min(most_at_once, bytes.size() - done)) == 0) continue;
    return errno == ENOSYS && fill_from_device(bytes);
  }
  return true;
}

Key parse_key(std::string_view text, const std::string& path) {
  if (text.find('\0') != std::string_view::npos) throw no_key(path, "it is binary or UTF-16, not plain text");
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  Secret secret;
  bool found = false;
  for (int number = 1; !text.empty(); ++number) {
    auto line = take_until(text, '\n');
    // Or a comment would take in all the lines after it.
    if (trim(line).find('\r') != std::string_view::npos) throw no_key(path, "its lines end in CR alone");
    const auto digits = trim(take_until(line, '#'));
    if (digits.empty()) continue;
    if (!parse_secret(digits, secret)) throw no_key(path, "line " + std::to_string(number) + " is not 64 hex digits");
    if (std::exchange(found, true)) throw no_key(path, "line " + std::to_string(number) + " holds a second key");
  }
  if (!found) throw no_key(path, "it holds no key");
  return key_of(secret);
}

Key read_key_file(const std::string& path) { return read_key(File::try_open(path, O_RDONLY), path); }

std::vector<Key> read_key_folder(const std::string& path) {
  struct stat status {};
  if (!File::try_open(path, O_RDONLY | O_DIRECTORY) || ::stat(path.c_str(), &status) != 0) {
    throw system_failure("open the folder " + path, errno);
  }
  if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    throw SetupError{"others can add keys to " + path, "run: chmod go-w " + path};
  }
  auto names = list_folder(path);
  std::erase_if(names, [](const std::string& name) { return name.starts_with('.') || !name.ends_with(key_suffix); });
  if (names.empty()) throw SetupError{path + " holds no NAME.key file", "make one with 'sonde keygen'"};
  if (names.size() > most_keys) {
    throw SetupError{path + " holds over " + std::to_string(most_keys) + " keys", "share them out among listeners"};
  }
  std::vector<Key> keys;
  std::map<std::string, std::string> file_of_identity;
  const auto folder = path.ends_with('/') ? path : path + '/';
  for (const auto& name : names) {
    const auto file = folder + name;
    auto& key = keys.emplace_back(read_key(File::try_open(file, O_RDONLY | O_NONBLOCK), file));  // It may be a FIFO.
    key.name = name.substr(0, name.size() - key_suffix.size());
    if (const auto [first, is_new] = file_of_identity.emplace(key.identity, file); !is_new) {
      throw SetupError{printable(first->second) + " and " + printable(file) + " hold the same key",
                       "remove one, or give each device a key of its own"};
    }
  }
  return keys;
}

Key make_key_file(const std::string& path) {
  Secret secret;
  if (!fill_randomly(secret)) throw system_failure("get random bytes from the kernel", errno);
  Wiped<2 * sizeof secret + 1> line;
  line.back() = '\n';
  for (std::size_t i = 0; i + 1 < line.size(); ++i) {
    line[i] = as_bytes("0123456789abcdef")[i % 2 == 0 ? secret[i / 2] / 16 : secret[i / 2] % 16];
  }

  auto draft = path.substr(0, path.rfind('/') + 1) + ".sonde-key-XXXXXX";
  const File file{::mkostemp(draft.data(), O_CLOEXEC)};
  // Unlike rename, link replaces nothing.
  const bool made = file && ::fchmod(file.descriptor(), 0600) == 0 && file.write_all(line) &&
                    ::fsync(file.descriptor()) == 0 && ::link(draft.c_str(), path.c_str()) == 0;
  const int error = errno;
  if (file) ::unlink(draft.c_str());
  if (!made && path_exists(path)) {
    throw SetupError{path + " exists, and a key replaces nothing", "choose another name, or remove it first"};
  }
  if (!made) throw system_failure("write the key " + path, error);
  try_sync_name(path);
  return key_of(secret);
}

void TrustOptions::add_to(std::vector<Option>& options, Keys keys) {
  keys_ = keys;
  options.push_back(text_option("--key", "FILE",
                                keys == Keys::one ? "The key that both sides hold, from 'sonde keygen'"
                                                  : "The key that both sides hold, or a folder of NAME.key files",
                                key_path_));
  options.push_back(flag_option("--insecure", "Use plain TCP, on a closed bench", insecure_));
}

void TrustOptions::require_one() const {
  if (!any_given()) {
    throw UsageError{"without a key, anyone who can reach the device can use or read the link",
                     "pass --key FILE, made by 'sonde keygen', or pass --insecure to accept that on a closed bench"};
  }
  if (insecure_ && !key_path_.empty()) throw UsageError{"--key and --insecure exclude each other", "leave one out"};
}

Trust TrustOptions::trust(const std::string& program) const {
  require_one();
  if (insecure_) {
    print_message(program, Priority::warning, "warning: --insecure: the link is neither authenticated nor encrypted");
    return {};
  }
  if (keys_ == Keys::one_or_folder && path_exists(key_path_ + "/")) return {read_key_folder(key_path_)};
  return {{read_key_file(key_path_)}};
}

}  // namespace sonde
