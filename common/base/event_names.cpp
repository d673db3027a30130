#include "common/base/event_names.hpp"

#include <fnmatch.h>

#include <string>

namespace sonde {
namespace {

bool glob_matches(std::string_view glob, std::string_view name) {
  return ::fnmatch(std::string{glob}.c_str(), std::string{name}.c_str(), FNM_CASEFOLD) == 0;
}

}  // namespace

bool event_matches(std::string_view pattern, std::string_view system, std::string_view event) {
  const auto separator = pattern.find_first_of(":/");
  if (separator == std::string_view::npos) {
    return pattern == "all" || glob_matches(pattern, system) || glob_matches(pattern, event);
  }
  const auto event_glob = pattern.substr(separator + 1);
  return glob_matches(pattern.substr(0, separator), system) && (event_glob.empty() || glob_matches(event_glob, event));
}

}  // namespace sonde
