#include "host/pass/loss_tally.hpp"

#include <algorithm>

namespace sonde {
namespace {

// Counts come from the file, and a wrapped sum would hide a loss.
void add_saturating(std::uint64_t& sum, std::uint64_t more) { sum += std::min(more, UINT64_MAX - sum); }

}  // namespace

void LossTally::add(const Loss& loss) {
  figures_.add(loss.source, loss.type(), loss.count);
  Sum& sum = kinds_[{loss.source, loss.cause}];
  if (sum.gaps++ == 0) sum.type = loss.type();
  if (loss.count) {
    add_saturating(sum.count, *loss.count);
  } else {
    ++sum.uncounted_gaps;
  }
}

std::uint64_t LossTally::known_count() const {
  std::uint64_t count = 0;
  for (const auto& [source, figure] : figures_.by_source()) add_saturating(count, figure.count);
  return count;
}

bool LossTally::exact() const {
  return std::ranges::all_of(figures_.by_source(), [](const auto& each) { return each.second.exact; });
}

bool LossTally::may_hold(StreamKind wanted) const {
  return std::ranges::any_of(kinds_, [&](const auto& kind) { return sonde::may_hold(kind.first.first, wanted); });
}

}  // namespace sonde
