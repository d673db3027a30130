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
    add_saturating(known_count_, *loss.count);
  } else {
    ++sum.uncounted_gaps;
    exact_ = false;
  }
}

bool LossTally::may_hold_task_records() const {
  return std::ranges::any_of(kinds_, [](const auto& kind) {
    const auto source = kind.first.first;
    return source == StreamKind::tasks || source == StreamKind::records || source == StreamKind::frames;
  });
}

}  // namespace sonde
