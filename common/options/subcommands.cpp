#include <map>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "common/base/error.hpp"
#include "common/base/typed_names.hpp"
#include "common/options/command.hpp"
#include "common/options/config_file.hpp"
#include "common/options/standard_options.hpp"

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
  if (option.count == Option::Count::repeated && handle->get_positional()) handle->expected(1, -1)->allow_extra_args();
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

// The innermost command that was typed, and its name: "pmu list". That of the program itself is empty.
std::pair<const CLI::App*, std::string> typed_command(const CLI::App& app) {
  const CLI::App* typed = &app;
  std::string name;
  while (!typed->get_subcommands().empty()) {
    typed = typed->get_subcommands().front();
    name += (name.empty() ? "" : " ") + typed->get_name();
  }
  return {typed, name};
}

void refuse_stray_words(const CLI::App& app) {
  auto words = app.remaining(true);
  std::erase(words, "--");
  if (words.empty()) return;
  const auto& word = words.front();
  std::vector<std::string> names;
  for (const auto* const inner : typed_command(app).first->get_subcommands({})) names.push_back(inner->get_name());
  const auto near = near_names(word, names);
  throw CLI::ExtrasError{
      "'" + word + "' was not expected" + (near.empty() ? "" : " (did you mean " + near.front() + "?)"),
      CLI::ExitCodes::ExtrasError};
}

}  // namespace

int run_command_line(const Command& program, int argc, const char* const* argv) {
  std::vector<Command> subcommands;
  for (const auto& command : program.subcommands) {
    subcommands.push_back(command);
    for (const auto& inner : command.subcommands)
      subcommands.emplace_back(inner).name = command.name + " " + inner.name;
  }
  CLI::App app{program.summary, program.name};
  try {
    OptionsByHandle options;
    declare(app, program, options);
    app.set_help_flag(help_option().names, help_option().help);
    app.set_version_flag(version_option().names, program.name + " " SONDE_VERSION, version_option().help);
    for (const auto& command : subcommands) {
      // "pmu list" goes inside "pmu", which comes before it.
      const auto space = command.name.find(' ');
      CLI::App& outer = space == std::string::npos ? app : *app.get_subcommand(command.name.substr(0, space));
      outer.require_subcommand(0, 1);
      declare(*outer.add_subcommand(command.name.substr(space + 1), command.summary), command, options);
    }
    // CLI11 would take a word such as "[ -e x ]" for a list, so it does not see the command's words.
    const auto* const end = argv + argc;
    const auto named = std::ranges::find(subcommands, argc > 1 ? argv[1] : "", &Command::name);
    const auto& set_trailing_words = (named != subcommands.end() ? *named : program).set_trailing_words;
    const auto* const dashes = set_trailing_words ? std::find(argv, end, std::string_view{"--"}) : end;
    if (dashes != end) set_trailing_words({dashes + 1, end});
    app.parse(static_cast<int>(dashes - argv), argv);
    refuse_stray_words(app);

    const auto [parsed, name] = typed_command(app);
    if (!parsed->get_subcommands({}).empty()) throw CLI::RequiredError{"A command"};
    const Command& command = name.empty() ? program : *std::ranges::find(subcommands, name, &Command::name);
    for (const auto& setting : typed_settings(*parsed, options)) apply_setting(setting);
    command.run();
    return 0;
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    const auto typed = typed_command(app).second;
    const auto name = typed.empty() ? program.name : program.name + " " + typed;
    return report_failure(program, std::string{error.what()} + "; see '" + name + " --help'", 2);
  } catch (const UsageError& error) {
    return report_failure(program, error.what(), 2);
  } catch (const std::exception& error) {
    return report_failure(program, error.what(), 1);
  }
}

}  // namespace sonde
