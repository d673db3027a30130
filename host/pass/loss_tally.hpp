#pragma once

#include <map>
#include <utility>

#include "common/abi/loss.hpp"
#include "host/model/record.hpp"

namespace sonde {

// A recording's losses, summed by source and cause.
class LossTally {
 public:
  struct Sum {
    StreamType type;
    std::uint64_t count = 0;  // Of the gaps that have one.
    std::uint64_t gaps = 0;
    std::uint64_t uncounted_gaps = 0;
  };
  using Kinds = std::map<std::pair<StreamKind, LossCause>, Sum>;

  void add(const Loss& loss);

  const Kinds& kinds() const { return kinds_; }
  const LossFigures& figures() const { return figures_; }
  // Of all units together, which no text shows.
  std::uint64_t known_count() const;
  bool exact() const;
  // Whether records of this kind may be among them.
  bool may_hold(StreamKind wanted) const;

 private:
  Kinds kinds_;
  LossFigures figures_;
};

}  // namespace sonde
