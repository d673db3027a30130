#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The hardware, cache and software events that the kernel numbers alike on every CPU.
namespace sonde {

struct GenericEvent {
  std::string name;
  std::uint32_t type = 0;
  std::uint64_t config = 0;
};

std::vector<GenericEvent> generic_events();

// In any letter case, and by perf's other names too, such as "cs".
std::optional<GenericEvent> find_generic_event(std::string_view name);

}  // namespace sonde
