#pragma once

#include <cstdio>

#include <nlohmann/json.hpp>

#include "common/options/command.hpp"

namespace sonde {

inline nlohmann::json table_of(const Command& command, bool is_program) {
  auto options = command.options;
  if (command.config) options.insert(options.begin(), config_option());
  if (is_program) options.insert(options.end(), {help_option(), version_option()});
  auto rows = nlohmann::json::array();
  for (const auto& option : options) {
    rows.push_back({{"names", option.names},
                    {"value", option.value_name},
                    {"help", option.help},
                    {"required", option.count == Option::Count::required},
                    {"repeated", option.count == Option::Count::repeated}});
  }
  return {{"name", command.name},
          {"summary", command.summary},
          {"example", command.example},
          {"options", rows},
          {"runs_a_command", static_cast<bool>(command.set_trailing_words)},
          {"command_line_only", command.config.value_or(ConfigRules{}).command_line_only}};
}

inline void add_subcommands(nlohmann::json& tables, const Command& command, const std::string& prefix) {
  for (auto inner : command.subcommands) {
    inner.name = prefix + inner.name;
    tables.push_back(table_of(inner, false));
    add_subcommands(tables, inner, inner.name + " ");
  }
}

// A JSON array of the program and then its commands, for tables.py.
inline int print_tables(const Command& program) {
  auto tables = nlohmann::json::array({table_of(program, true)});
  add_subcommands(tables, program, "");
  return std::puts(tables.dump().c_str()) < 0;
}

inline void run_nothing(Command& command) {
  command.run = [owner_of_the_options = command.run] {};
  for (auto& inner : command.subcommands) run_nothing(inner);
}

// Prints the program's tables. Given arguments, it parses them as the program does, and runs nothing.
inline int print_or_parse(Command program, int argc, const char* const* argv) {
  if (argc == 1) return print_tables(program);
  run_nothing(program);
  return run_command_line(program, argc, argv);
}

}  // namespace sonde
