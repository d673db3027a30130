#pragma once

#include <string>
#include <string_view>
#include <vector>

// Matching the names that a user types against those that exist.
namespace sonde {

// A pattern is SYSTEM:EVENT (or SYSTEM/EVENT), a system or an event alone, or "all". Each part may be a shell glob, and
// letter case does not matter.
bool event_matches(std::string_view pattern, std::string_view system, std::string_view event);
// False if it matches no event of that system, whatever its name.
bool event_may_match(std::string_view pattern, std::string_view system);

// Up to three of `known`, which are SYSTEM:EVENT or plain names, that the user may have meant. Nearest first.
std::vector<std::string> near_names(std::string_view wanted, const std::vector<std::string>& known);

// The remedy for an unknown name: "did you mean A, B?", or `otherwise` if none is near.
std::string did_you_mean(const std::vector<std::string>& near, std::string_view otherwise);

}  // namespace sonde
