#pragma once

#include <string_view>

#include "common/options/command.hpp"

namespace sonde {

// A line of a config file, or an option on the command line.
struct Setting {
  const Option* option = nullptr;
  std::string value;  // "true" for a flag.
  std::string place;  // "FILE:LINE", or empty on the command line.
};

// The long option's name, without its dashes.
std::string key_of(const Option& option);

// All of these throw UsageError.
std::string read_config_file(const std::string& path);
std::vector<Setting> parse_config(const Command& command, const std::string& path, std::string_view text);
// The file's settings that the command line leaves standing, and then the command line's.
std::vector<Setting> merge_settings(const ConfigRules& rules, std::vector<Setting> file,
                                    const std::vector<Setting>& typed);
void apply_setting(const Setting& setting);

// A config file that gives these settings.
std::string config_text(const ConfigRules& rules, const std::vector<Setting>& settings);

}  // namespace sonde
