#include "common/abi/loss.hpp"

#include <algorithm>

namespace sonde {

std::string LossFigure::text() const {
  if (count == 0 && !exact) return "an unknown number of " + type.units;
  return (exact ? "" : "at least ") + std::to_string(count) + " " + (count == 1 ? type.unit : type.units);
}

void LossFigures::add(StreamKind source, const StreamType& type, std::optional<std::uint64_t> count) {
  if (count == 0U) return;
  const auto [known, is_new] = figures_.try_emplace(source);
  LossFigure& figure = known->second;
  if (is_new) figure.type = type;
  // Counts come from the file, and a wrapped sum would hide a loss.
  figure.count += std::min(count.value_or(0), UINT64_MAX - figure.count);
  figure.exact = figure.exact && count;
}

std::vector<std::string> LossFigures::texts() const {
  std::vector<std::string> texts;
  texts.reserve(figures_.size());
  for (const auto& [source, figure] : figures_) texts.push_back(figure.text());
  return texts;
}

}  // namespace sonde
