#pragma once

#include "common/pmu/resolve.hpp"
#include "common/pmu/spec.hpp"

namespace sonde {

struct PlacedCounter {
  ResolvedCounter counter;
  const wire::PmuFolder* pmu = nullptr;  // The device's. Null for a software event.
};

// A counter for each PMU that has the event: at least one, or it throws SetupError.
std::vector<PlacedCounter> place_event(const EventSpec& spec, const CounterWish& wish, const wire::Pmus& device,
                                       const EventLookup& tables);

}  // namespace sonde
