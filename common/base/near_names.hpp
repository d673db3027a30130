#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sonde {

// Up to three of `known`, which are SYSTEM:EVENT or plain names, that the user may have meant. Nearest first.
std::vector<std::string> near_names(std::string_view wanted, const std::vector<std::string>& known);

// The remedy for an unknown name: "did you mean A, B?", or `otherwise` if none is near.
std::string did_you_mean(const std::vector<std::string>& near, std::string_view otherwise);

}  // namespace sonde
