#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/code/symbols/unknown_reason.hpp"

namespace sonde {

struct DataType;

struct DataMember {
  std::string name;  // Empty for an anonymous struct or union, and for a base class.
  const DataType* type = nullptr;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;        // Of a bit-field, the bytes that it touches. 0 for a flexible array.
  std::uint32_t bit_size = 0;    // 0 unless it is a bit-field,
  std::uint32_t bit_offset = 0;  // which then starts this many bits after `offset`, in the order of declaration.
};

// A C or C++ type, without its qualifiers. It lasts as long as the DataTyper that made it.
struct DataType {
  enum class Kind : std::uint8_t { opaque, integer, floating, pointer, structure, union_, array };

  Kind kind = Kind::opaque;  // Opaque are void, functions, and structs that are only declared.
  std::string name;          // "struct Table", "uint32_t", "char *".
  std::uint64_t size = 0;
  const DataType* element = nullptr;  // Of an array.
  std::vector<DataMember> members;    // By offset.
  // The same for the copies of a type that each compilation unit and each file has.
  std::uint64_t fingerprint = 0;

  bool has_members() const { return kind == Kind::structure || kind == Kind::union_; }
};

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
