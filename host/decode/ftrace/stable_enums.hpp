#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace sonde {

// The value of a name that is the same in every kernel that has it.
std::optional<std::uint64_t> stable_enum_value(std::string_view name);

}  // namespace sonde
