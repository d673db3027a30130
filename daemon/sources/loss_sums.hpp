#pragma once

#include <algorithm>
#include <map>

#include "common/wire/messages.hpp"

namespace sonde {

// Losses that wait to be told, as one for each stream and cause.
using LossSums = std::map<std::pair<wire::Stream, LossCause>, wire::Loss>;

inline void add_loss(LossSums& sums, const wire::Loss& loss) {
  const auto [place, is_new] = sums.try_emplace({loss.stream, loss.cause}, loss);
  if (is_new) return;
  auto& sum = place->second;
  sum.since_ns = std::min(sum.since_ns, loss.since_ns);
  sum.until_ns = std::max(sum.until_ns, loss.until_ns);
  sum.count = sum.count && loss.count ? std::optional{*sum.count + *loss.count} : std::nullopt;
}

// What a block that is shed leaves in its place.
inline wire::Loss loss_of(const wire::Block& block) {
  return {block.stream, LossCause::spool_full, block.first_ns, block.last_ns, block.count};
}

// The same, if only its stack copies are.
inline wire::Loss loss_of_stacks(const wire::Block& block) {
  return {{StreamKind::stacks, block.stream.index, block.stream.cpu},
          LossCause::spool_full,
          block.first_ns,
          block.last_ns,
          block.stack_count};
}

}  // namespace sonde
