#pragma once

#include <cstdint>
#include <span>

namespace sonde {

// From the kernel's generator. Early in a boot, it waits until that is seeded.
[[nodiscard]] bool fill_randomly(std::span<std::uint8_t> bytes);

}  // namespace sonde
