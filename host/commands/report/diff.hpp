#pragma once

#include "host/commands/report/profile.hpp"
#include "host/output/ranked_warnings.hpp"
#include "host/pass/weights.hpp"

namespace sonde {

struct Shares {
  std::int64_t self = 0;
  std::int64_t total = 0;
};

struct SymbolChange {
  std::string label;
  bool kernel = false;
  Shares before;
  Shares after;
};

struct CounterDiff {
  const CounterProfile* before = nullptr;
  const CounterProfile* after = nullptr;
  std::vector<SymbolChange> changes;  // The largest change of self first, then of total.
};

// An address means nothing in another build. So "app+0x1a2b4" becomes "[app]" in both profiles, if both have a file of
// that name and it is not known to be the same. Returns a warning if any did.
std::optional<RankedWarning> join_unpaired_addresses(Profile& before, Profile& after);

// Pairs the counters that have one name or, if none do, the only counter of each. Functions are paired by their labels,
// whatever their files: a new build may lie at a new path. The result points into the profiles.
std::vector<CounterDiff> diff_profiles(const Profile& before, const Profile& after);

}  // namespace sonde
