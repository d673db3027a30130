#pragma once

#include <cstdint>
#include <string_view>

namespace sonde {

// Why an address has no name, or why more than its name cannot be told.
enum class UnknownReason : std::uint8_t {
  no_address,
  other_mode,
  no_map,
  anonymous,
  no_file,
  not_found,
  not_elf,
  wrong_machine,
  build_id_differs,
  no_build_id,
  deleted,
  outside_segments,
  no_symbol,
  kernel_hidden,
  no_kernel_symbols,
  outside_kernel,
  kernel_differs,
  kernel_offset_unknown,
  // These leave the name.
  no_code,
  no_vmlinux,
  module_code,
  other_isa,
  no_dwarf,
};

struct ReasonText {
  std::string_view name;  // Stable, for JSON.
  std::string_view cause;
  std::string_view remedy;  // Empty if there is none.
};

ReasonText describe(UnknownReason reason);

}  // namespace sonde
