#include "common/base/typed_names.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <numeric>

#include "common/base/text.hpp"

namespace sonde {
namespace {

bool glob_matches(std::string_view glob, std::string_view name) {
  // A pattern meets many names, and most differ before its first wildcard.
  const auto is_plain = [](char c) { return c >= '_' && c <= 'z'; };
  const char* wanted = glob.data();
  const char* given = name.data();
  for (auto left = std::min(glob.size(), name.size()); left != 0 && is_plain(*wanted) && is_plain(*given); --left) {
    if (*wanted++ != *given++) return false;
  }
  return ::fnmatch(std::string{glob}.c_str(), std::string{name}.c_str(), FNM_CASEFOLD) == 0;
}

// Or npos. find_first_of() would call memchr for each byte.
std::size_t separator_in(std::string_view pattern) { return std::min(pattern.find(':'), pattern.find('/')); }

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 0; i < b.size(); ++i) {
      const bool same =
          std::tolower(static_cast<unsigned char>(letter)) == std::tolower(static_cast<unsigned char>(b[i]));
      const auto replaced = diagonal + (same ? 0 : 1);
      diagonal = row[i + 1];
      row[i + 1] = std::min({replaced, row[i] + 1, diagonal + 1});
    }
  }
  return row.back();
}

std::string_view without_system(std::string_view name) { return name.substr(name.find_first_of(":/") + 1); }

}  // namespace

bool event_matches(std::string_view pattern, std::string_view system, std::string_view event) {
  const auto separator = separator_in(pattern);
  if (separator == std::string_view::npos) {
    return pattern == "all" || glob_matches(pattern, system) || glob_matches(pattern, event);
  }
  const auto event_glob = pattern.substr(separator + 1);
  return glob_matches(pattern.substr(0, separator), system) && (event_glob.empty() || glob_matches(event_glob, event));
}

bool event_may_match(std::string_view pattern, std::string_view system) {
  const auto separator = separator_in(pattern);
  return separator == std::string_view::npos || glob_matches(pattern.substr(0, separator), system);
}

std::vector<std::string> near_names(std::string_view wanted, const std::vector<std::string>& known) {
  constexpr std::size_t longest_name = 128;
  wanted = wanted.substr(0, longest_name);
  const auto short_wanted = without_system(wanted);
  const std::size_t tolerance = 1 + short_wanted.size() / 4;
  std::vector<std::pair<std::size_t, std::string>> near;
  for (const auto& name : known) {
    const auto full = std::string_view{name}.substr(0, longest_name);
    const auto short_name = without_system(full);
    auto distance = std::min(edit_distance(wanted, full), edit_distance(short_wanted, short_name) + 1);
    if (short_wanted.size() >= 3 && short_name.find(short_wanted) != std::string_view::npos) {
      distance = std::min(distance, tolerance);
    }
    if (distance <= tolerance + 1) near.emplace_back(distance, name);
    if (const auto system = full.substr(0, full.find(':'));
        system != full && edit_distance(wanted, system) <= tolerance) {
      near.emplace_back(edit_distance(wanted, system), system);
    }
  }
  std::ranges::sort(near);
  near.erase(std::unique(near.begin(), near.end()), near.end());
  std::vector<std::string> names;
  for (std::size_t i = 0; i < std::min<std::size_t>(near.size(), 3); ++i) names.push_back(near[i].second);
  return names;
}

std::string did_you_mean(const std::vector<std::string>& near, std::string_view otherwise) {
  return near.empty() ? std::string{otherwise} : "did you mean " + join(near, ", ") + "?";
}

}  // namespace sonde
