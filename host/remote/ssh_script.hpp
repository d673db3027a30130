#pragma once

#include <string>
#include <vector>

namespace sonde {

// One word for a POSIX shell, whatever it holds.
std::string shell_word(std::string_view text);

// What the board's shell reads from its standard input. It asks for each thing and the host waits to be asked, so
// neither reads ahead into what follows. Its lines start with `mark`, which tells them from a login script's:
//   MARK machine UNAME ELF   (ELF: a program's first six bytes); the host sends the daemon's size on a line
//   MARK send                the host sends the daemon
//   MARK start               the rest is between the host and the daemon
//   MARK no-folder, MARK cut it has failed
std::string ssh_script(const std::string& mark, const std::vector<std::string>& daemon_arguments);

}  // namespace sonde
