#include "common/options/command.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace sonde {

Option flag_option(std::string names, std::string help, bool& target) {
  return {std::move(names), "", std::move(help), [&target](const std::string&) { target = true; }};
}

Option text_option(std::string names, std::string value_name, std::string help, std::string& target,
                   Option::Count count) {
  return {std::move(names), std::move(value_name), std::move(help),
          [&target](const std::string& value) { target = value; }, count};
}

int report_failure(const Command& program, const std::string& message, int status) {
  print_message(program.name, Priority::error, printable(message, Newlines::keep));
  return status;
}

}  // namespace sonde
