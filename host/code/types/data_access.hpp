#pragma once

#include <optional>

#include "host/code/symbols/unknown_reason.hpp"
#include "host/code/types/data_type.hpp"

namespace sonde {

// Why a load or a store has no type.
enum class Untyped : std::uint8_t {
  // The compiler's own traffic. It is understood, but is no data of the program's.
  saved_register,
  literal,
  stack_guard,
  // Unknown.
  no_debug_info,
  untracked,
  paths_disagree,
  untyped_pointer,
  ambiguous_union,
  ambiguous_index,
  misfit,
  stack_temporary,
  unnamed_global,
  thread_local_storage,
};

constexpr bool is_housekeeping(Untyped reason) { return reason <= Untyped::stack_guard; }
ReasonText describe(Untyped reason);

// What one instruction loads or stores.
struct DataAccess {
  enum class Storage : std::uint8_t { pointer, global, stack };

  // The outermost type that is known to hold it; of an array, the element's. Null exactly if there is a `reason`.
  const DataType* type = nullptr;
  std::optional<Untyped> reason;
  // The path to the member: "stats.hits", "slots[].key". Empty if the type has no members, or is touched whole. Where
  // the instruction cannot tell them apart, as with bit-fields and unions, several: "flags.{dirty|locked}". Where it
  // covers several, the first and the last: "{head..tail}".
  std::string member;
  std::string member_type;
  std::uint64_t offset = 0;  // The member's, within the type. In an array, that in its first element.
  std::uint64_t size = 0;    // The member's.
  Storage storage = Storage::pointer;
  std::string variable;  // The global or stack variable, or the pointer if the source has a name for it.
  bool loads = false;
  bool stores = false;
};

}  // namespace sonde
