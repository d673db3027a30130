#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "common/abi/target.hpp"

namespace sonde {

// An integer or pointer type of the recorder's kernel.
struct CType {
  std::uint8_t size = 4;
  bool is_signed = true;
  bool is_pointer = false;
  bool is_bool = false;
  bool is_char = false;           // Plain char, whose sign depends on the architecture, or a pointer to it.
  std::uint8_t pointee_size = 0;  // 0 unless it points to void, an integer or a pointer.
  bool pointee_is_signed = false;

  friend bool operator==(const CType&, const CType&) = default;
};

// The type that `name` spells: "unsigned long", "u32", "const char *". Nothing for structs, and for typedefs that we do
// not know or whose size depends on the kernel's configuration.
std::optional<CType> find_c_type(std::string_view name, WordSize word_size);

// Whether `word` is a keyword of C's type names, or a typedef that we know.
bool is_type_word(std::string_view word);
bool is_type_qualifier(std::string_view word);

// The value of a name that is the same in every kernel that has it.
std::optional<std::uint64_t> stable_enum_value(std::string_view name);

}  // namespace sonde
