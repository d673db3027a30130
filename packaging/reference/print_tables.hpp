#pragma once

#include <cstdio>

#include <nlohmann/json.hpp>

#include "common/options/standard_options.hpp"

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

// A JSON array of the program and then its commands, for tables.py.
inline int print_tables(const Command& program, const std::vector<Command>& commands) {
  auto tables = nlohmann::json::array({table_of(program, true)});
  for (const auto& command : commands) tables.push_back(table_of(command, false));
  return std::puts(tables.dump().c_str()) < 0;
}

}  // namespace sonde
