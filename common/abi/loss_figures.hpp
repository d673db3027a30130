#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/abi/loss.hpp"

namespace sonde {

// What a loss's count counts, in the plural: "task records".
std::string_view loss_unit(StreamKind source);

// How many were lost of one unit.
struct LossFigure {
  std::uint64_t count = 0;  // Of the gaps that have one.
  bool exact = true;        // All have.

  // "1 event", "at least 3 samples", "an unknown number of stack copies".
  std::string text(StreamKind source) const;
};

// Events, samples and stack copies do not add up, so each has its own figure.
class LossFigures {
 public:
  void add(StreamKind source, std::optional<std::uint64_t> count);

  const std::map<StreamKind, LossFigure>& by_source() const { return figures_; }
  // Empty if nothing was lost.
  std::vector<std::string> texts() const;

 private:
  std::map<StreamKind, LossFigure> figures_;
};

}  // namespace sonde
