#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

// A program's options as one table, from which come its parser, its help, its config keys and its manual page.
namespace sonde {

struct Option {
  enum class Count : std::uint8_t { optional, required, repeated };

  std::string names;       // "-o,--output"; a name without dashes is a positional argument.
  std::string value_name;  // "FILE"; empty for a flag.
  std::string help;
  // Called once for each use, in the order typed. Throws UsageError for a bad value.
  std::function<void(const std::string&)> set;
  Count count = Count::optional;
};

// What a program's --config FILE may hold. Options are named by their keys: the long names, without the dashes.
struct ConfigRules {
  // An option on the command line replaces the file's lines with the same key, and `by` also those with these keys.
  struct Replacement {
    std::vector<std::string> by;
    std::vector<std::string> keys;
  };

  std::vector<std::string> command_line_only;
  std::vector<Replacement> replacements;
  // Is given all the settings in force, as the text of a config file.
  std::function<void(std::string)> set_text;
};

struct Command {
  std::string name;
  std::string summary;
  std::string example;
  std::vector<Option> options;
  std::function<void()> run;  // Owns what the options set. Throws to fail.
  std::vector<Command> subcommands = {};
  // For a program that takes another's command line after "--".
  std::function<void(std::vector<std::string>)> set_trailing_words = {};
  // For a program that takes --config FILE.
  std::optional<ConfigRules> config = {};
};

Option flag_option(std::string names, std::string help, bool& target);
Option text_option(std::string names, std::string value_name, std::string help, std::string& target,
                   Option::Count count = Option::Count::optional);

// The options that the parser adds to a program's own, and acts on itself.
inline Option help_option() { return {"-h,--help", "", "Print this help and exit", {}}; }
inline Option version_option() { return {"--version", "", "Print the version and exit", {}}; }
inline Option config_option() {
  return {"--config", "FILE", "Take options from this file too, as lines of KEY = VALUE", {}};
}

// Parses the command line and runs the program, or the chosen one of its subcommands. Prints any error and returns the
// exit status: 0, 1 for a failure or 2 for wrong usage.
int run_command_line(const Command& program, int argc, const char* const* argv);

}  // namespace sonde
