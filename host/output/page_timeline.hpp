#pragma once

#include "host/analysis/profile.hpp"
#include "host/output/json_value.hpp"
#include "host/pass/timeline/window.hpp"

// The timeline's part of the page's data. page/columns.js reads it.
namespace sonde {

Json page_timeline(const TimelineWindow& window);
// When the samples were taken. `stacks` are the counter's, in the page's order.
Json page_moments(const TimelineWindow& window, const CounterProfile& counter,
                  const std::vector<Weighed<ThreadStack>>& stacks);

}  // namespace sonde
