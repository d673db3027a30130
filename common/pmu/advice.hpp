#pragma once

#include "common/base/error.hpp"
#include "common/wire/counters.hpp"

// What to tell someone who asks for what the device lacks.
namespace sonde {

SetupError no_core_pmu(const std::string& event, const wire::Pmus& device);
SetupError no_such_pmu(const std::string& name, const wire::Pmus& device);
SetupError no_memory_events(const wire::Pmus& device);

// `more_names` are those of the user's tables.
SetupError no_such_event(const std::string& name, const wire::Pmus& device, std::vector<std::string> more_names);

}  // namespace sonde
