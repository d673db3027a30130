#include "host/output/ranked_warnings.hpp"

#include <algorithm>

#include "host/output/screen.hpp"

namespace sonde {
namespace {

constexpr std::size_t warning_opening_size = std::string_view{"sonde: warning: "}.size();

}  // namespace

std::vector<std::string> texts_of(const std::vector<RankedWarning>& warnings) {
  std::vector<std::string> texts;
  texts.reserve(warnings.size());
  for (const auto& warning : warnings) texts.push_back(warning.text);
  return texts;
}

std::vector<std::string> worst_warnings(std::vector<RankedWarning> warnings, std::size_t width) {
  constexpr std::size_t most_warnings = 3;
  constexpr std::size_t most_lines = 3;
  std::ranges::stable_sort(warnings, std::greater{}, &RankedWarning::harm);
  const auto is_minor = [](const RankedWarning& warning) { return warning.harm < RankedWarning::affects_little; };
  const auto major = static_cast<std::size_t>(std::ranges::find_if(warnings, is_minor) - warnings.begin());
  const std::size_t told = std::min(std::clamp<std::size_t>(major, 1, most_warnings), warnings.size());
  std::vector<std::string> worst;
  for (std::size_t i = 0; i < told; ++i) {
    const std::size_t later = warnings.size() - told;
    const auto ending = i + 1 == told && later > 0 ? " [" + std::to_string(later) + " more: --all]" : "";
    worst.push_back(fitted(warnings[i].text, most_lines * width - warning_opening_size - ending.size()) + ending);
  }
  return worst;
}

std::size_t lines_of_warnings(const std::vector<std::string>& warnings, std::size_t width) {
  std::size_t lines = 0;
  for (const auto& warning : warnings) lines += (warning_opening_size + warning.size() + width - 1) / width;
  return lines;
}

}  // namespace sonde
