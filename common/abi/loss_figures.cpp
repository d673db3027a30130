#include "common/abi/loss_figures.hpp"

#include <algorithm>

namespace sonde {

std::string_view loss_unit(StreamKind source) {
  switch (source) {
    case StreamKind::events:
      return "events";
    case StreamKind::samples:
      return "samples";
    case StreamKind::tasks:
      return "task records";
    case StreamKind::records:
      return "perf records";
    case StreamKind::frames:
      return "frames";
    case StreamKind::stacks:
      return "stack copies";
    case StreamKind::resumes:
      return "switch records";
  }
  return "records";
}

std::string LossFigure::text(StreamKind source) const {
  std::string unit{loss_unit(source)};
  if (count == 0 && !exact) return "an unknown number of " + unit;
  if (count == 1) unit = source == StreamKind::stacks ? "stack copy" : unit.substr(0, unit.size() - 1);
  return (exact ? "" : "at least ") + std::to_string(count) + " " + unit;
}

void LossFigures::add(StreamKind source, std::optional<std::uint64_t> count) {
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
