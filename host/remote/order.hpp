#pragma once

#include <functional>

#include "common/wire/control.hpp"

namespace sonde {

// What to record, as far as that can be said before a device has answered.
struct Order {
  wire::Request request;
  // If set, gives the request its counters. Throws if the device lacks one.
  std::function<std::vector<wire::CounterChoice>(const wire::Pmus&)> choose_counters;
};

}  // namespace sonde
