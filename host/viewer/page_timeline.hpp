#pragma once

#include <functional>

#include "host/output/json_value.hpp"
#include "host/pass/timeline/window.hpp"

// The timeline's part of the page's data. page/columns.js reads it.
namespace sonde {

Json page_timeline(const TimelineWindow& window);
// When a counter's samples were taken. `moment` gives each in time order, with its stack's number in the page.
Json page_moments(const TimelineWindow& window, std::size_t count,
                  const std::function<std::pair<std::uint64_t, SampleTime>(std::size_t)>& moment);

}  // namespace sonde
