#include "daemon/cli/setup_options.hpp"

#include <algorithm>
#include <cstdio>

#include "common/link/trust.hpp"
#include "daemon/cli/check.hpp"
#include "daemon/sources/ftrace/tracing_lease.hpp"
#include "daemon/sources/log.hpp"

namespace sonde {

void SetupOptions::add_to(Command& command) {
  command.options.insert(
      command.options.end(),
      {flag_option("--make-key", "Make the file named by --key if it is missing", make_key),
       flag_option("--check", "Say what this kernel offers, and how to get what it lacks", check),
       flag_option("--print-config", "Check the settings and print them, and do nothing else", print_config),
       flag_option("--clean-up", "Switch off the tracing that a killed sonded left on", clean_up)});
  const std::vector<std::string> ways_in{"listen", "connect", "stdio", "output"};
  command.config = {.command_line_only = {"check", "print-config", "clean-up"},
                    .replacements = {{ways_in, ways_in},
                                     {{"key", "insecure", "stdio", "output"}, {"key", "insecure", "make-key"}},
                                     {{"event"}, {"filter"}}},
                    .set_text = [this](std::string text) { settings = std::move(text); }};
}

bool SetupOptions::run_instead(const std::function<void()>& validate) const {
  const auto asked = std::ranges::count(std::array{check, print_config, clean_up}, true);
  if (asked == 0) return false;
  if (asked > 1) throw UsageError{"--check, --print-config and --clean-up exclude each other", "give one"};
  if (print_config || !settings.empty()) validate();
  if (print_config) std::fputs(settings.c_str(), stdout);
  if (check) run_check();
  if (clean_up) {
    TracingLease::acquire(log_line);
  }
  return true;
}

void SetupOptions::make_key_if_missing(const TrustOptions& trust) const {
  const auto& path = trust.key_path();
  if (!make_key || path_exists(path)) return;
  make_key_file(path);
  log_line("made a new key in " + path + "; copy it to the host as a file of mode 0600, such as with: (umask 077; " +
           "ssh root@DEVICE cat " + path + " > device.key)");
}

}  // namespace sonde
