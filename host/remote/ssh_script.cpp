#include "host/remote/ssh_script.hpp"

namespace sonde {
namespace {

// One compound command, which the shell reads whole before it runs any of it. A folder is tried with a file of the
// daemon's size, since the daemon is sent only once. mkdir fails if the name exists, so the folder is ours alone.
constexpr std::string_view script_body = R"sh(
folder=
trap '[ -z "$folder" ] || rm -rf "$folder"' EXIT
trap 'exit 1' HUP INT TERM PIPE
say() { echo; echo "$mark $*"; }
usable() {
  echo : > "$1" && chmod 700 "$1" && [ -x "$1" ] && "$1" && head -c "$size" /dev/zero > "$1"
}
say machine "$(uname -m)" "$(head -c 6 /proc/self/exe)"
read -r size || exit 1
for place in "${TMPDIR:-/tmp}" /tmp /dev/shm /run /var/tmp "${HOME:-/tmp}"; do
  mkdir -m 700 "$place/$mark" 2> /dev/null || continue
  folder=$place/$mark
  usable "$folder/sonded" 2> /dev/null && break
  rm -rf "$folder"
  folder=
done
[ -n "$folder" ] || { say no-folder; exit 1; }
say send
head -c "$size" > "$folder/sonded" && [ $(wc -c < "$folder/sonded") -eq "$size" ] || { say cut; exit 1; }
say start
"$folder/sonded" "$@"
exit
}
)sh";

}  // namespace

std::string shell_word(std::string_view text) {
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? std::string_view{"'\\''"} : std::string_view{&letter, 1};
  return word + "'";
}

std::string ssh_script(const std::string& mark, const std::vector<std::string>& daemon_arguments) {
  std::string script = "{\nmark=" + shell_word(mark) + "\nset --";
  for (const auto& argument : daemon_arguments) script += ' ' + shell_word(argument);
  return script.append(script_body);
}

}  // namespace sonde
