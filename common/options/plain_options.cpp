#include <getopt.h>

#include <algorithm>
#include <cstdio>

#include "common/base/error.hpp"
#include "common/options/config_file.hpp"
#include "common/options/standard_options.hpp"

namespace sonde {
namespace {

// The options of one program, as getopt_long wants them.
class OptionTable {
 public:
  explicit OptionTable(const Command& program) : program_{program} {
    options_.push_back(&help);
    if (program.config) options_.push_back(&config);
    for (const auto& option : program.options) options_.push_back(&option);
    options_.push_back(&version);
    for (const Option* option : options_) keys_.push_back(key_of(*option));
    for (std::size_t i = 0; i < options_.size(); ++i) {
      const bool has_value = !options_[i]->value_name.empty();
      const char letter = options_[i]->names[1];
      if (letter != '-') letters_.append(1, letter).append(has_value ? ":" : "");
      const int code = letter != '-' ? letter : first_long_code + static_cast<int>(i);
      longs_.push_back({keys_[i].c_str(), has_value ? required_argument : no_argument, nullptr, code});
    }
    longs_.push_back({});
  }

  std::vector<Setting> parse(int argc, char* const* argv) const {
    std::vector<Setting> settings;
    ::optind = 0;
    for (int at = 1;; at = ::optind) {
      const int code = ::getopt_long(argc, argv, letters_.c_str(), longs_.data(), nullptr);
      if (code == -1 && at >= argc) return settings;
      const std::string word = argv[at];
      // musl's stops at a lone "-", as if the words had ended.
      if (code == 1 || code == -1)
        throw UsageError{"'" + word + "' was not expected", "put -- before a command to run"};
      const Option& option = named(code == '?' || code == ':' ? ::optopt : code, word);
      const auto name = "--" + key_of(option);
      if (code == '?') throw misuse(name + " takes no value");
      const bool is_flag = option.value_name.empty();
      if (code == ':' || (!is_flag && word == name + '=')) throw misuse(name + " needs " + option.value_name);
      if (!is_flag && option.count != Option::Count::repeated &&
          std::ranges::find(settings, &option, &Setting::option) != settings.end()) {
        throw UsageError{name + " is given twice", "keep one"};
      }
      settings.push_back({&option, is_flag ? "true" : ::optarg, ""});
      if (&option == &help || &option == &version) return {settings.back()};
    }
  }

  std::string help_text() const {
    constexpr std::size_t column = 30;
    auto text = program_.summary + "\nUsage: " + program_.name + " [OPTIONS]\n\nOptions:\n";
    for (const Option* option : options_) {
      const auto left = "  " + option->names + ' ' + option->value_name;
      text += left + (left.size() < column ? std::string(column - left.size(), ' ') : '\n' + std::string(column, ' '));
      text += option->help + '\n';
    }
    return text + "\nExample:\n  " + program_.example + '\n';
  }

  const Option help = help_option();
  const Option config = config_option();
  const Option version = version_option();

 private:
  static constexpr int first_long_code = 256;

  UsageError misuse(const std::string& cause) const { return {cause, "see '" + program_.name + " --help'"}; }

  // getopt_long also takes the start of a name, which a later option could make ambiguous in someone's script.
  const Option& named(int code, const std::string& word) const {
    for (std::size_t i = 0; i < options_.size(); ++i) {
      if (longs_[i].val != code) continue;
      if (!word.starts_with("--") || word.substr(0, word.find('=')) == "--" + keys_[i]) return *options_[i];
    }
    throw misuse("'" + word + "' was not expected");
  }

  const Command& program_;
  std::vector<const Option*> options_;
  std::vector<std::string> keys_;
  std::string letters_ = "-:";  // Words come in the order typed, and errors are ours to print.
  std::vector<::option> longs_;
};

}  // namespace

int run_options(const Command& program, int argc, char* const* argv) {
  try {
    const OptionTable table{program};
    const auto* const end = argv + argc;
    const auto* const dashes = program.set_trailing_words ? std::find(argv, end, std::string_view{"--"}) : end;
    if (dashes != end) program.set_trailing_words({dashes + 1, end});
    std::vector<char*> words(argv, dashes);
    words.push_back(nullptr);  // musl's getopt_long looks for this, and not at the count, when it needs a value.
    auto settings = table.parse(static_cast<int>(dashes - argv), words.data());
    const auto given = [&](const Option& option) { return std::ranges::find(settings, &option, &Setting::option); };
    if (given(table.help) != settings.end()) return std::fputs(table.help_text().c_str(), stdout) < 0;
    if (given(table.version) != settings.end()) return std::puts((program.name + " " SONDE_VERSION).c_str()) < 0;
    if (const auto config = given(table.config); config != settings.end()) {
      const auto path = config->value;
      settings.erase(config);
      settings = merge_settings(*program.config, parse_config(program, path, read_config_file(path)), settings);
    }
    for (const auto& setting : settings) apply_setting(setting);
    if (program.config) program.config->set_text(config_text(*program.config, settings));
    program.run();
    return 0;
  } catch (const UsageError& error) {
    return report_failure(program, error.what(), 2);
  } catch (const std::exception& error) {
    return report_failure(program, error.what(), 1);
  }
}

}  // namespace sonde
