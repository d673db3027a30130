#include "common/abi/loss_figures.hpp"

#include <algorithm>

namespace sonde {

std::string_view loss_unit(LossSource source) {
  switch (source) {
    case LossSource::events:
      return "events";
    case LossSource::samples:
      return "samples";
    case LossSource::tasks:
      return "task records";
    case LossSource::records:
      return "perf records";
    case LossSource::frames:
      return "frames";
    case LossSource::stacks:
      return "stack copies";
    case LossSource::resumes:
      return "switch records";
  }
  return "records";
}

std::string LossFigure::text(LossSource source) const {
  std::string unit{loss_unit(source)};
  if (count == 0 && !exact) return "an unknown number of " + unit;
  if (count == 1) unit = source == LossSource::stacks ? "stack copy" : unit.substr(0, unit.size() - 1);
  return (exact ? "" : "at least ") + std::to_string(count) + " " + unit;
}

void LossFigures::add(LossSource source, std::optional<std::uint64_t> count) {
  if (count == 0U) return;
  LossFigure& figure = figures_[source];
  // Counts come from the file, and a wrapped sum would hide a loss.
  figure.count += std::min(count.value_or(0), UINT64_MAX - figure.count);
  figure.exact = figure.exact && count;
}

std::vector<std::string> LossFigures::texts() const {
  std::vector<std::string> texts;
  texts.reserve(figures_.size());
  for (const auto& [source, figure] : figures_) texts.push_back(figure.text(source));
  return texts;
}

}  // namespace sonde
