#include "host/remote/ssh.hpp"

#include <elf.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include <asio/io_context.hpp>
#include <asio/post.hpp>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/link/trust.hpp"
#include "common/options/values.hpp"
#include "host/remote/exec.hpp"

namespace sonde {
namespace {

struct DaemonKind {
  std::string_view machine;
  std::string_view folder;
  unsigned elf_machine;
  bool has_preset;
  std::string_view features{};  // Those that it needs of the line "Features" in /proc/cpuinfo.
};

// A machine's best kind comes first.
constexpr auto daemon_kinds = std::to_array<DaemonKind>({
    {"armv5tel", "armel", EM_ARM, true},
    {"armv5tejl", "armel", EM_ARM, true},
    {"armv6l", "armel", EM_ARM, true},                 // Debian's armhf needs ARMv7.
    {"armv7l", "armhf", EM_ARM, true, "thumb vfpv3"},  // The processor may lack them, or its kernel.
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

struct DaemonFile {
  std::string path;
  std::string bytes;
};

// A board that lists no features is taken to have all.
bool has_features(std::string_view listed, std::string_view needed) {
  const auto words = ' ' + std::string{trim(listed)} + ' ';
  for (auto word = take_word(needed); !word.empty(); word = take_word(needed)) {
    if (words.find(' ' + std::string{word} + ' ') == std::string::npos) return trim(listed).empty();
  }
  return true;
}

// The sonded for a board whose `uname -m` is `machine`. Throws, saying where it looked and how to build one.
DaemonFile find_daemon(const std::string& machine, std::endian byte_order, std::string_view features) {
  // The board's word becomes part of a path.
  if (machine.empty() || machine.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    throw SetupError{"the board's 'uname -m' gave '" + printable(machine) + "'", "check that it runs Linux"};
  }
  std::vector<DaemonKind> kinds;
  std::ranges::copy_if(daemon_kinds, std::back_inserter(kinds),
                       [&](auto kind) { return kind.machine == machine && has_features(features, kind.features); });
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

// One compound command, which the shell reads whole before it runs any of it. A folder is tried with a file of the
// daemon's size, since the daemon is sent only once. mkdir fails if the name exists, so the folder is ours alone.
// Yocto's BusyBox has no `head -c`, and its dd cannot wait for whole blocks. So `take` may copy less than it is asked
// for, though never more, and `fill` asks again.
constexpr std::string_view script_body = R"sh(
folder=
trap '[ -z "$folder" ] || rm -rf "$folder"' EXIT
trap 'exit 1' HUP INT TERM PIPE
say() { echo; echo "$mark $*"; }
if [ "$(echo ab | head -c 1 2> /dev/null)" = a ]; then
  take() { head -c "$1"; }
else
  take() {
    if [ "$1" -lt 4096 ]; then dd bs="$1" count=1; else dd bs=4096 count=$(($1 / 4096)); fi 2> /dev/null
  }
fi
fill() {
  true > "$1" || return
  have=0
  while [ "$have" -lt "$size" ]; do
    take $((size - have)) >> "$1" || return
    had=$have
    have=$(($(wc -c < "$1")))
    [ "$have" -gt "$had" ] || return
  done
}
usable() {
  echo : > "$1" && chmod 700 "$1" && [ -x "$1" ] && "$1" && fill "$1" < /dev/zero
}
features() {
  while read -r name colon list; do
    [ "$name" != Features ] || { echo "$list"; return; }
  done < /proc/cpuinfo
}
say machine "$(uname -m)" "$(take 6 < /proc/self/exe)" "$(features 2> /dev/null)"
read -r size || exit 1
for place in "${TMPDIR:-/tmp}" /tmp /dev/shm /run /var/run /var/tmp "${HOME:-/tmp}" /dev; do
  mkdir -m 700 "$place/$mark" 2> /dev/null || continue
  folder=$place/$mark
  usable "$folder/sonded" 2> /dev/null && break
  rm -rf "$folder"
  folder=
done
[ -n "$folder" ] || { say no-folder; exit 1; }
say send
fill "$folder/sonded" || { say cut; exit 1; }
say start
"$folder/sonded" "$@"
exit
}
)sh";

// One word for a POSIX shell, whatever it holds.
std::string shell_word(std::string_view text) {
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? std::string_view{"'\\''"} : std::string_view{&letter, 1};
  return word + "'";
}

// What the board's shell reads from its standard input. It asks for each thing and the host waits to be asked, so
// neither reads ahead into what follows. Its lines start with `mark`, which tells them from a login script's:
//   MARK machine UNAME ELF FEATURES  (ELF: a program's first six bytes); the host sends the daemon's size on a line
//   MARK send                        the host sends the daemon
//   MARK start                       the rest is between the host and the daemon
//   MARK no-folder, MARK cut         it has failed
std::string ssh_script(const std::string& mark, const std::vector<std::string>& daemon_arguments) {
  std::string script = "{\nmark=" + shell_word(mark) + "\nset --";
  for (const auto& argument : daemon_arguments) script += ' ' + shell_word(argument);
  return script.append(script_body);
}

constexpr std::size_t most_login_output = 64 * 1024;

// ssh puts these into the shell commands of its config, and would take a leading dash for an option.
bool is_plain_name(std::string_view name) {
  return !name.empty() && name.front() != '-' && std::ranges::all_of(name, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter >= 0x80 ||
           std::string_view{"._-:%@+"}.find(static_cast<char>(letter)) != std::string::npos;
  });
}

std::vector<std::string> ssh_arguments(const std::string& url) {
  auto rest = std::string_view{url}.substr(std::string_view{"ssh://"}.size());
  if (rest.ends_with('/')) rest.remove_suffix(1);
  const auto user = rest.substr(0, rest.rfind('@') + 1);  // With its @.
  rest.remove_prefix(user.size());
  const auto address = parse_address(rest);
  if (!is_plain_name(address.host) || user == "@" || user.find(':') != std::string::npos ||
      (!user.empty() && !is_plain_name(user))) {
    throw UsageError{"'" + printable(url) + "' is not a target", "give ssh://[USER@]HOST[:PORT]"};
  }
  std::vector<std::string> arguments{"-T"};
  // Without a port, the user's config chooses one.
  if (rest.size() > address.host.size() + (rest.starts_with('[') ? 2 : 0))
    arguments.insert(arguments.end(), {"-p", std::to_string(address.port)});
  arguments.insert(arguments.end(), {std::string{user} + address.host, "sh"});
  return arguments;
}

// The host's half of ssh_script. It has no deadline, since the user may be typing a password.
class SshSetup : public std::enable_shared_from_this<SshSetup> {
 public:
  SshSetup(std::string name, const std::shared_ptr<ExecChild>& ssh, Route::Handlers handlers)
      : name_{std::move(name)}, ssh_{ssh}, channel_{ssh->channel()}, handlers_{std::move(handlers)} {}

  void start(const std::vector<std::string>& daemon_arguments) {
    std::array<std::uint8_t, 8> random{};
    if (!fill_randomly(random)) throw system_failure("get random bytes from the kernel", errno);
    mark_ = "sonde-" + to_hex(random);
    send(ssh_script(mark_, daemon_arguments));
  }

  bool connected() const { return connected_; }

 private:
  // It listens meanwhile: a login script may fill the pipe before the shell reads anything.
  void send(std::string text) {
    const auto kept = std::make_shared<std::string>(std::move(text));
    channel_->write(as_bytes(*kept), [kept, channel = channel_](auto, std::size_t) {});  // A failure ends the read too.
    listen();
  }

  // A byte at a time, so that the daemon's first bytes stay in the channel.
  void listen() {
    channel_->read_some(letter_, [this, self = shared_from_this()](const std::error_code& error, std::size_t) {
      if (ssh_.expired()) return;
      if (error) {
        const auto fate = ssh_.lock()->fate();
        return fail("ssh " + (fate.empty() ? "closed its output" : fate) + "; check that ssh alone can run sh there");
      }
      if (++heard_ > most_login_output) return fail("its login scripts print over 64 KiB; make them quieter");
      if (letter_[0] == '\n') return answer(std::exchange(line_, {}));
      line_ += as_text(letter_);
      listen();
    });
  }

  void answer(std::string_view line) {
    if (take_word(line) != mark_) return listen();
    const auto word = take_word(line);
    if (word == "machine" && daemon_.path.empty()) return offer_daemon(line);
    if (word == "send" && !daemon_.bytes.empty()) return send(std::exchange(daemon_.bytes, {}));
    if (word == "no-folder") {
      return fail(
          "none of $TMPDIR, /tmp, /dev/shm, /run, /var/run, /var/tmp, $HOME and /dev can hold and run it; free " +
          std::to_string(daemon_.bytes.size() / 1024 + 1) + " KiB in one that is not mounted noexec");
    }
    if (word != "start") return fail("the copy did not arrive whole; check the link, and the free space there");
    connected_ = true;
    handlers_.on_connection({channel_, name_, ""});
  }

  void offer_daemon(std::string_view line) {
    const std::string machine{take_word(line)};
    const auto header = take_word(line);
    if (header.size() != 6 || !header.starts_with("\177ELF"))
      return fail("/proc/self/exe cannot be read there; it needs Linux with /proc, and dd or a head that has -c");
    try {
      daemon_ = find_daemon(machine, header.back() == 2 ? std::endian::big : std::endian::little, line);
    } catch (const SetupError& error) {
      return fail(error.what());
    }
    if (::isatty(STDERR_FILENO) != 0) {
      std::fprintf(stderr, "sonde: copying %s (%zu KiB) to %s\n", daemon_.path.c_str(), daemon_.bytes.size() / 1024,
                   name_.c_str());
    }
    send(std::to_string(daemon_.bytes.size()) + '\n');
  }

  void fail(const std::string& reason) {
    handlers_.on_failure("cannot start sonded at " + name_ + ": " + reason, true);
  }

  std::string name_;
  std::weak_ptr<ExecChild> ssh_;  // It goes with the route.
  std::shared_ptr<Channel> channel_;
  Route::Handlers handlers_;
  std::string mark_;
  std::array<std::uint8_t, 1> letter_{};
  std::string line_;
  std::size_t heard_ = 0;
  DaemonFile daemon_;
  bool connected_ = false;
};

class SshRoute final : public Route {
 public:
  SshRoute(asio::io_context& io, const std::string& url, std::vector<std::string> daemon_arguments)
      : io_{io}, url_{url}, ssh_arguments_{ssh_arguments(url)}, daemon_arguments_{std::move(daemon_arguments)} {}
  ~SshRoute() override {
    // ssh ends when the board has removed the daemon.
    if (ssh_) ssh_->end(std::chrono::seconds{connected() ? 10 : 0});
  }

  std::string name() const override { return url_; }

  void open(Handlers handlers) override {
    if (connected()) {
      return asio::post(io_, [weak = std::weak_ptr{ssh_}, handlers = std::move(handlers)] {
        if (weak.expired()) return;
        handlers.on_failure("a daemon that ssh started ends with its link; to resume, run sonded --listen there", true);
      });
    }
    // The variable is shell text, like git's GIT_SSH_COMMAND. At a password prompt, SIGALRM makes ssh restore the
    // terminal and exit.
    const char* chosen = std::getenv("SONDE_SSH");
    const std::string command = chosen && !trim(chosen).empty() ? chosen : "ssh";
    ssh_.reset();
    ssh_ = ExecChild::start(io_, "exec " + command + " \"$@\"", ssh_arguments_, SIGALRM);
    setup_ = std::make_shared<SshSetup>(url_, ssh_, std::move(handlers));
    setup_->start(daemon_arguments_);
  }

  std::string failure_detail() override {
    const auto fate = connected() ? ssh_->fate() : "";
    return fate.empty() ? "" : " (ssh " + fate + ")";
  }

 private:
  bool connected() const { return setup_ && setup_->connected(); }

  asio::io_context& io_;
  std::string url_;
  std::vector<std::string> ssh_arguments_;
  std::vector<std::string> daemon_arguments_;
  std::shared_ptr<ExecChild> ssh_;
  std::shared_ptr<SshSetup> setup_;
};

}  // namespace

std::unique_ptr<Route> ssh_route(asio::io_context& io, const std::string& url,
                                 const std::vector<std::string>& daemon_arguments) {
  return std::make_unique<SshRoute>(io, url, daemon_arguments);
}

}  // namespace sonde
