#include "host/model/device.hpp"

#include <array>

namespace sonde {

std::string_view name_of(LineSize::Origin origin) {
  constexpr auto names = std::to_array<std::string_view>({"recording", "option", "assumed"});
  return names.at(static_cast<std::size_t>(origin));
}

LineSize choose_line_size(const Device& device, std::optional<std::uint32_t> option) {
  if (option) return {*option, LineSize::Origin::option};
  const auto recorded = device.cache_line_size.value_or(0);
  if (std::has_single_bit(recorded) && recorded >= smallest_cache_line && recorded <= largest_cache_line) {
    return {recorded, LineSize::Origin::recording};
  }
  return {device.arch.starts_with("s390") ? 256U : device.arch.starts_with("ppc64") ? 128U : 64U};
}

}  // namespace sonde
