#include "common/options/command.hpp"

#include <getopt.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <span>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/base/typed_names.hpp"
#include "common/options/config_file.hpp"

namespace sonde {
namespace {

using Words = std::span<const char* const>;

bool is_positional(const Option& option) { return !option.names.starts_with('-'); }
bool is_flag(const Option& option) { return option.value_name.empty(); }
std::string name_of(const Option& option) { return (is_positional(option) ? "" : "--") + key_of(option); }

// Not so "-", a negative number, or SQL that opens with a comment: "-- why".
bool looks_like_option(std::string_view word) {
  if (word.starts_with("--")) return word.find_first_not_of("-! \n", 2) == 2;
  return word.starts_with('-') && word.find_first_not_of("! \n0123456789", 1) == 1;
}

std::string help_row(const std::string& left, const std::string& right) {
  constexpr std::size_t column = 30;
  const auto start = "  " + left;
  const auto gap = start.size() < column ? std::string(column - start.size(), ' ') : '\n' + std::string(column, ' ');
  return start + gap + right + '\n';
}

std::string help_rows(const std::vector<const Option*>& options) {
  std::string rows;
  for (const Option* option : options) {
    auto left = is_flag(*option) ? option->names : option->names + ' ' + option->value_name;
    if (option->count == Option::Count::required) left += " REQUIRED";
    if (option->count == Option::Count::repeated && is_positional(*option)) left += " ...";
    rows += help_row(left, option->help);
  }
  return rows;
}

std::string help_section(const std::string& title, const std::string& rows) {
  return rows.empty() ? "" : '\n' + title + ":\n" + rows;
}

// A command line, read against a program's table. Nothing is set or run until all of it has been read.
class CommandLine {
 public:
  CommandLine(const Command& program, Words words) : program_{program} {
    enter(program, words);
    while (!words.empty()) {
      if (!options_ended_ && words.front() == std::string_view{"--"}) {
        options_ended_ = true;
        words = words.subspan(1);
      } else if (!options_ended_ && looks_like_option(words.front())) {
        take_option(words);
      } else {
        take_plain_word(words);
      }
    }
  }
  CommandLine(const CommandLine&) = delete;  // The settings point to its own options.

  // Returns the exit status, or throws.
  int run() {
    if (given(version_) != nullptr) return std::puts((program_.name + " " SONDE_VERSION).c_str()) < 0 ? 1 : 0;
    if (given(help_) != nullptr) return std::fputs(help_text().c_str(), stdout) < 0 ? 1 : 0;
    check();
    if (const Setting* config = given(config_)) {
      const auto path = config->value;
      std::erase_if(settings_, [this](const Setting& setting) { return setting.option == &config_; });
      settings_ = merge_settings(*command_->config, parse_config(*command_, path, read_config_file(path)), settings_);
    }
    for (const auto& setting : settings_) apply_setting(setting);
    if (command_->config) command_->config->set_text(config_text(*command_->config, settings_));
    command_->run();
    return 0;
  }

 private:
  // From here on, `words` are for this command.
  void enter(const Command& command, Words& words) {
    command_ = &command;
    path_ += (path_.empty() ? "" : " ") + command.name;
    options_ = {&help_};
    positionals_.clear();
    if (command.config) options_.push_back(&config_);
    for (const auto& option : command.options) (is_positional(option) ? positionals_ : options_).push_back(&option);
    if (&command == &program_) options_.push_back(&version_);

    const auto dashes = std::ranges::find(words, std::string_view{"--"});
    if (!command.set_trailing_words || dashes == words.end()) return;
    command.set_trailing_words({dashes + 1, words.end()});
    words = {words.begin(), dashes};
  }

  // A subcommand's name, or else the value of the first positional argument that is still open.
  void take_plain_word(Words& words) {
    const std::string word = words.front();
    words = words.subspan(1);
    const auto inner = std::ranges::find(command_->subcommands, word, &Command::name);
    if (inner != command_->subcommands.end()) return enter(*inner, words);
    const auto open = std::ranges::find_if(positionals_, [this](const Option* option) {
      return option->count == Option::Count::repeated || given(*option) == nullptr;
    });
    if (open != positionals_.end()) return settings_.push_back({*open, word, ""});
    note_stray(word);
  }

  // getopt_long is shown this word alone, since glibc's and musl's find their way past other words differently. It
  // splits the word into options and an attached value.
  void take_option(Words& words) {
    constexpr int first_long_code = 256;
    std::vector<std::string> keys;
    for (const Option* option : options_) keys.push_back(key_of(*option));
    std::string letters = ":";  // Errors are ours to print.
    std::vector<::option> table;
    for (const Option* option : options_) {
      const char letter = option->names[1];
      if (letter != '-') letters.append(1, letter).append(is_flag(*option) ? "" : "::");
      const int code = letter != '-' ? letter : first_long_code + static_cast<int>(table.size());
      table.push_back({keys[table.size()].c_str(), optional_argument, nullptr, code});
    }
    table.push_back({});

    std::string word = words.front();
    words = words.subspan(1);
    const std::array<char*, 3> line{path_.data(), word.data(), nullptr};
    for (::optind = 0; ::optind < 2;) {
      ::optarg = nullptr;
      const int code = ::getopt_long(2, line.data(), letters.c_str(), table.data(), nullptr);
      const auto index = static_cast<std::size_t>(std::ranges::find(table, code, &::option::val) - table.begin());
      // It also takes the start of a name, which a later option could make ambiguous in someone's script.
      if (index >= options_.size() || (word.starts_with("--") && word.substr(2, word.find('=') - 2) != keys[index])) {
        return note_stray(word);
      }
      take_value(*options_[index], ::optarg, words);
    }
  }

  // `attached` is null unless the option's own word holds a value.
  void take_value(const Option& option, const char* attached, Words& words) {
    const std::string value = attached != nullptr ? attached : "";
    if (is_flag(option)) {
      if (!value.empty() && value != "true") return note(misuse(name_of(option) + " takes no value"));
      return settings_.push_back({&option, "true", ""});
    }
    if (!value.empty()) return settings_.push_back({&option, value, ""});
    // "--output=$UNSET --all" must not write a file named --all.
    if (words.empty() || (attached != nullptr && looks_like_option(words.front()))) {
      return note(misuse(name_of(option) + " needs " + option.value_name));
    }
    settings_.push_back({&option, words.front(), ""});
    words = words.subspan(1);
  }

  // Mistakes wait, since a later --help outranks them.
  void note(const UsageError& mistake) {
    if (!wrong_value_) wrong_value_ = mistake;
  }
  void note_stray(const std::string& word) {
    if (!stray_word_) stray_word_ = word;
  }

  void check() const {
    if (wrong_value_) throw UsageError{*wrong_value_};
    for (const auto& option : command_->options) {
      if (option.count != Option::Count::required || given(option) != nullptr) continue;
      throw misuse(name_of(option) + " is required");
    }
    if (stray_word_) throw unexpected(*stray_word_);
    if (!command_->subcommands.empty()) throw misuse("A command is required");
    for (const auto& setting : settings_) {
      const Option& option = *setting.option;
      if (is_flag(option) || option.count == Option::Count::repeated || given(option) == &setting) continue;
      throw UsageError{name_of(option) + " is given twice", "keep one"};
    }
  }

  UsageError unexpected(const std::string& word) const {
    const auto cause = "'" + word + "' was not expected";
    if (command_->set_trailing_words && !looks_like_option(word)) return {cause, "put -- before a command to run"};
    std::vector<std::string> names;
    for (const auto& inner : command_->subcommands) names.push_back(inner.name);
    const auto near = near_names(word, names);
    return misuse(near.empty() ? cause : cause + " (did you mean " + near.front() + "?)");
  }

  UsageError misuse(const std::string& cause) const { return {cause, "see '" + path_ + " --help'"}; }

  // Its first use, or null.
  const Setting* given(const Option& option) const {
    const auto found = std::ranges::find(settings_, &option, &Setting::option);
    return found != settings_.end() ? &*found : nullptr;
  }

  std::string help_text() const {
    std::string usage = path_ + " [OPTIONS]";
    for (const Option* option : positionals_) {
      const auto name = option->names + (option->count == Option::Count::repeated ? "..." : "");
      usage += option->count == Option::Count::required ? ' ' + name : " [" + name + ']';
    }
    std::string subcommands;
    for (const auto& inner : command_->subcommands) subcommands += help_row(inner.name, inner.summary);
    if (!subcommands.empty()) usage += " [SUBCOMMAND]";
    return command_->summary + "\nUsage: " + usage + '\n' + help_section("Positionals", help_rows(positionals_)) +
           help_section("Options", help_rows(options_)) + help_section("Subcommands", subcommands) +
           help_section("Example", command_->example.empty() ? "" : "  " + command_->example + '\n');
  }

  const Command& program_;
  const Option help_ = help_option();
  const Option config_ = config_option();
  const Option version_ = version_option();

  // Of the innermost command so far.
  const Command* command_ = nullptr;
  std::string path_;  // "sonde pmu list".
  std::vector<const Option*> options_;
  std::vector<const Option*> positionals_;

  bool options_ended_ = false;  // By "--".
  std::vector<Setting> settings_;
  std::optional<UsageError> wrong_value_;
  std::optional<std::string> stray_word_;
};

}  // namespace

Option flag_option(std::string names, std::string help, bool& target) {
  return {std::move(names), "", std::move(help), [&target](const std::string&) { target = true; }};
}

Option text_option(std::string names, std::string value_name, std::string help, std::string& target,
                   Option::Count count) {
  return {std::move(names), std::move(value_name), std::move(help),
          [&target](const std::string& value) { target = value; }, count};
}

int run_command_line(const Command& program, int argc, const char* const* argv) {
  const auto fail = [&](const std::exception& error, int status) {
    print_message(program.name, Priority::error, printable(error.what(), Newlines::keep));
    return status;
  };
  try {
    return CommandLine{program, {argv + std::min(argc, 1), argv + argc}}.run();
  } catch (const UsageError& error) {
    return fail(error, 2);
  } catch (const std::exception& error) {
    return fail(error, 1);
  }
}

}  // namespace sonde
