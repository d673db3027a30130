#include "common/options/config_file.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/base/typed_names.hpp"

namespace sonde {
namespace {

constexpr std::size_t largest_config = 256 * 1024;

bool contains(const std::vector<std::string>& keys, const std::string& key) {
  return std::ranges::find(keys, key) != keys.end();
}

bool is_off(const Setting& setting) { return setting.option->value_name.empty() && setting.value == "false"; }

// Outside quotes, such a value might not mean what it seems to.
bool needs_quotes(std::string_view value) {
  const auto spaced = ' ' + std::string{value};
  const auto holds = [&](const char* comment) { return spaced.find(comment) != std::string::npos; };
  return value.starts_with('"') || value.starts_with('\'') || value != trim(value) ||
         std::ranges::any_of(std::array{" #", "\t#", " ;", "\t;"}, holds);
}

const Option& find_option(const Command& command, const std::string& key, const std::string& place) {
  if (key == "config" || contains(command.config->command_line_only, key)) {
    throw UsageError{place + ": '" + key + "' cannot be set in a file", "give --" + key + " on the command line"};
  }
  const auto found = std::ranges::find(command.options, key, key_of);
  if (found != command.options.end()) return *found;
  std::vector<std::string> keys;
  std::ranges::transform(command.options, std::back_inserter(keys), key_of);
  const auto near = near_names(key, keys);
  throw UsageError{place + ": there is no key '" + key + "'",
                   near.empty() ? "the keys are the long options in '" + command.name + " --help'"
                                : "did you mean " + near.front() + "?"};
}

std::string flag_value(const std::string& key, const std::string& value, const std::string& place) {
  if (contains({"true", "yes", "on", "1"}, lower_case(value))) return "true";
  if (contains({"false", "no", "off", "0"}, lower_case(value))) return "false";
  throw UsageError{place + ": " + key + " cannot be '" + value + "'", "give true or false"};
}

std::string unquoted(std::string_view text) {
  const bool quoted = text.size() > 1 && (text.front() == '"' || text.front() == '\'') && text.back() == text.front();
  return std::string{quoted ? text.substr(1, text.size() - 2) : text};
}

Setting parse_line(const Command& command, const std::string& line, const std::string& place) {
  if (line.find('=') == std::string::npos || line.size() < 3 || line.starts_with('[')) {
    throw UsageError{place + ": '" + line.substr(0, 80) + "' is not a setting", "write KEY = VALUE"};
  }
  std::string_view rest = line;
  const auto key = lower_case(unquoted(trim(take_until(rest, '='))));
  const auto value = unquoted(trim(rest));
  const Option& option = find_option(command, key, place);
  if (value.empty()) throw UsageError{place + ": " + key + " has no value", "give one, or remove the line"};
  const bool was_quoted = value != trim(rest);
  if (!was_quoted && needs_quotes(value)) {
    throw UsageError{place + ": it is unclear where the value of " + key + " ends",
                     "put a comment on a line of its own, or quotes around the whole value"};
  }
  return {&option, option.value_name.empty() ? flag_value(key, value, place) : value, place};
}

}  // namespace

std::string key_of(const Option& option) {
  const auto dashes = option.names.find("--");
  return dashes == std::string::npos ? option.names : option.names.substr(dashes + 2);
}

std::string read_config_file(const std::string& path) {
  const auto unreadable = [&](int error) {
    return UsageError{"cannot read " + path + ": " + error_text(error), "give --config a file that you can read"};
  };
  const File file = File::try_open(path, O_RDONLY);
  if (!file) throw unreadable(errno);
  Bytes bytes(largest_config + 1);
  const auto size = file.read_fully(bytes);
  if (!size) throw unreadable(errno);
  if (*size > largest_config) throw UsageError{path + " is over 256 KiB", "give --config a file of settings"};
  return std::string{as_text(bytes).substr(0, *size)};
}

std::vector<Setting> parse_config(const Command& command, const std::string& path, std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  std::vector<Setting> settings;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string line{trim(take_until(text, '\n'))};
    const auto place = path + ':' + std::to_string(number);
    // Or a file whose lines end in CR alone would be one long comment.
    if (std::ranges::any_of(line, [](unsigned char c) { return c < ' ' && c != '\t'; })) {
      throw UsageError{place + ": this is not plain text", "save the file as UTF-8, with LF or CRLF line ends"};
    }
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    // Text copied from a web page has these, and they would become part of an address or a path unseen.
    if (line.find("\xc2\xa0") != std::string::npos) {
      throw UsageError{place + ": this line has a no-break space", "type an ordinary space in its place"};
    }
    auto setting = parse_line(command, line, place);
    if (setting.option->count != Option::Count::repeated) {
      if (const auto first = std::ranges::find(settings, setting.option, &Setting::option); first != settings.end()) {
        throw UsageError{place + ": " + key_of(*setting.option) + " is set already, at " + first->place, "keep one"};
      }
    }
    settings.push_back(std::move(setting));
  }
  std::erase_if(settings, is_off);
  return settings;
}

std::vector<Setting> merge_settings(const ConfigRules& rules, std::vector<Setting> file,
                                    const std::vector<Setting>& typed) {
  std::vector<std::string> replaced;
  for (const auto& setting : typed) {
    const auto key = key_of(*setting.option);
    replaced.push_back(key);
    for (const auto& rule : rules.replacements) {
      if (contains(rule.by, key)) replaced.insert(replaced.end(), rule.keys.begin(), rule.keys.end());
    }
  }
  std::erase_if(file, [&](const auto& setting) { return contains(replaced, key_of(*setting.option)); });
  file.insert(file.end(), typed.begin(), typed.end());
  return file;
}

void apply_setting(const Setting& setting) {
  try {
    setting.option->set(setting.value);
  } catch (const SetupError& error) {
    if (setting.place.empty()) throw;
    std::string_view remedy = error.what();
    const auto cause = remedy.substr(0, remedy.rfind("; "));
    remedy.remove_prefix(cause.size() + 2);
    throw UsageError{(setting.place + ": " + key_of(*setting.option) + ": ").append(cause), std::string{remedy}};
  }
}

std::string config_text(const ConfigRules& rules, const std::vector<Setting>& settings) {
  std::string text;
  for (const auto& [option, value, place] : settings) {
    if (contains(rules.command_line_only, key_of(*option))) continue;
    const std::string_view quote = needs_quotes(value) ? "'" : "";
    text.append(key_of(*option)).append(" = ").append(quote).append(value).append(quote).append("\n");
  }
  return text;
}

}  // namespace sonde
