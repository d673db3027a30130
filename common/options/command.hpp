#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace sonde {

// A command line described as plain data, so that only subcommands.cpp pays for compiling CLI11.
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
  // For a program that takes --config FILE, through run_options().
  std::optional<ConfigRules> config = {};
};

Option flag_option(std::string names, std::string help, bool& target);
Option text_option(std::string names, std::string value_name, std::string help, std::string& target,
                   Option::Count count = Option::Count::optional);

// Parses the command line and runs the program, or the chosen one of its subcommands. Prints any error and returns the
// exit status: 0, 1 for a failure or 2 for wrong usage.
int run_command_line(const Command& program, int argc, const char* const* argv);
// The same for a program with options alone, and no positional or required ones. It uses getopt_long, since CLI11 and
// the streams under it would be a third of a static daemon.
int run_options(const Command& program, int argc, char* const* argv);

// Prints the message, and returns `status`.
int report_failure(const Command& program, const std::string& message, int status);

}  // namespace sonde
