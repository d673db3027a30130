#include "common/options/command.hpp"

#include <map>
#include <sstream>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "common/base/error.hpp"
#include "common/base/event_names.hpp"
#include "common/base/message.hpp"
#include "common/base/text.hpp"
#include "common/options/config_file.hpp"

namespace sonde {
namespace {

using OptionsByHandle = std::map<const CLI::Option*, const Option*>;

void declare(CLI::App& app, const Option& option, OptionsByHandle& options) {
  CLI::Option* handle =
      option.value_name.empty()
          ? app.add_flag(option.names, option.help)->disable_flag_override()
          : app.add_option(option.names, CLI::callback_t{}, option.help)->type_name(option.value_name);
  handle->required(option.count == Option::Count::required);
  handle->take_all();  // typed_settings() words the refusal of a second use.
  options[handle] = &option;
}

void declare(CLI::App& app, const Command& command, OptionsByHandle& options) {
  app.allow_extras();  // refuse_stray_words() words that refusal.
  if (!command.example.empty()) app.footer("Example:\n  " + command.example);
  for (const auto& option : command.options) declare(app, option, options);
}

std::vector<Setting> typed_settings(const CLI::App& app, const OptionsByHandle& options) {
  std::vector<Setting> settings;
  std::map<const CLI::Option*, std::size_t> uses;
  for (const CLI::Option* handle : app.parse_order()) {
    const Option& option = *options.at(handle);
    const auto use = uses[handle]++;
    if (use > 0 && option.count != Option::Count::repeated && !option.value_name.empty()) {
      throw UsageError{handle->get_name() + " is given twice", "keep one"};
    }
    settings.push_back({&option, option.value_name.empty() ? "true" : handle->results().at(use), ""});
  }
  return settings;
}

void set_options(const Command& command, std::vector<Setting> settings, const Option& config_option) {
  if (const auto given = std::ranges::find(settings, &config_option, &Setting::option); given != settings.end()) {
    const auto path = given->value;
    settings.erase(given);
    settings = merge_settings(*command.config, parse_config(command, path, read_config_file(path)), settings);
  }
  for (const auto& setting : settings) apply_setting(setting);
  if (command.config) command.config->set_text(config_text(*command.config, settings));
}

void refuse_stray_words(const CLI::App& app, const Command& program, const std::vector<Command>& subcommands) {
  auto words = app.remaining(true);
  std::erase(words, "--");
  if (words.empty()) return;
  const auto& word = words.front();
  if (program.set_trailing_words && !word.starts_with('-')) {
    throw UsageError{"'" + word + "' was not expected", "put -- before a command to run"};
  }
  std::vector<std::string> names;
  if (app.get_subcommands().empty()) std::ranges::transform(subcommands, std::back_inserter(names), &Command::name);
  const auto near = near_names(word, names);
  throw CLI::ExtrasError{
      "'" + word + "' was not expected" + (near.empty() ? "" : " (did you mean " + near.front() + "?)"),
      CLI::ExitCodes::ExtrasError};
}

int fail(const Command& program, const std::string& message, int status) {
  print_message(program.name, Priority::error, printable(message, Newlines::keep));
  return status;
}

}  // namespace

std::optional<std::pair<std::string, std::string>> split_config_line(const std::string& line) {
  // Left to itself it cuts a value at #, even in quotes, splits it at commas and spaces, and takes [::]:7447 for the
  // start of a list. No line holds a newline, so naming that as each mark switches it off.
  CLI::ConfigBase reader;
  reader.comment('\n')->arrayBounds('\n', '\n')->parentSeparator('\n');
  std::istringstream stream{line};
  const auto items = reader.from_config(stream);
  if (items.size() != 1 || items.front().inputs.size() != 1) return std::nullopt;
  return std::pair{items.front().name, items.front().inputs.front()};
}

Option flag_option(std::string names, std::string help, bool& target) {
  return {std::move(names), "", std::move(help), [&target](const std::string&) { target = true; }};
}

Option text_option(std::string names, std::string value_name, std::string help, std::string& target,
                   Option::Count count) {
  return {std::move(names), std::move(value_name), std::move(help),
          [&target](const std::string& value) { target = value; }, count};
}

int run_command_line(const Command& program, const std::vector<Command>& subcommands, int argc,
                     const char* const* argv) {
  CLI::App app{program.summary, program.name};
  try {
    OptionsByHandle options;
    const Option config_option{"--config", "FILE", "Take options from this file too, as lines of KEY = VALUE", {}};
    if (program.config) declare(app, config_option, options);
    declare(app, program, options);
    app.set_version_flag("--version", program.name + " " SONDE_VERSION);
    app.require_subcommand(0, 1);
    for (const auto& command : subcommands)
      declare(*app.add_subcommand(command.name, command.summary), command, options);
    // CLI11 would take a word such as "[ -e x ]" for a list, so it does not see the command's words.
    const auto* const end = argv + argc;
    const auto named = std::ranges::find(subcommands, argc > 1 ? argv[1] : "", &Command::name);
    const auto& set_trailing_words = (named != subcommands.end() ? *named : program).set_trailing_words;
    const auto* const dashes = set_trailing_words ? std::find(argv, end, std::string_view{"--"}) : end;
    if (dashes != end) set_trailing_words({dashes + 1, end});
    app.parse(static_cast<int>(dashes - argv), argv);
    refuse_stray_words(app, program, subcommands);

    const auto chosen =
        std::ranges::find_if(subcommands, [&](const auto& each) { return app.got_subcommand(each.name); });
    if (chosen == subcommands.end() && !subcommands.empty()) throw CLI::RequiredError{"A command"};
    const Command& command = subcommands.empty() ? program : *chosen;
    const CLI::App& parsed = subcommands.empty() ? app : *app.get_subcommand(chosen->name);
    set_options(command, typed_settings(parsed, options), config_option);
    command.run();
    return 0;
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    const auto name = chosen.empty() ? program.name : program.name + " " + chosen.front()->get_name();
    return fail(program, std::string{error.what()} + "; see '" + name + " --help'", 2);
  } catch (const UsageError& error) {
    return fail(program, error.what(), 2);
  } catch (const std::exception& error) {
    return fail(program, error.what(), 1);
  }
}

}  // namespace sonde
