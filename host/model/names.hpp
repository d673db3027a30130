#pragma once

#include <string_view>

#include "host/model/record.hpp"

// The words that stand for the model's enums in text and JSON. A value from a newer recorder is "unknown".
namespace sonde {

std::string_view name_of(CpuMode mode);
std::string_view name_of(LossCause cause);

// The cause as a clause: "the kernel's ring was full".
std::string_view explanation_of(LossCause cause);

}  // namespace sonde
