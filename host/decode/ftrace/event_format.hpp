#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/abi/target.hpp"

namespace sonde {

// Where a field's bytes are.
enum class FieldPlace : std::uint8_t {
  fixed,     // At `offset`, for `size` bytes.
  to_end,    // From `offset` to the end of the record.
  data_loc,  // The word at `offset` holds their length, and their offset from the start of the record,
  rel_loc,   // or from the end of that word.
};

// What a field holds or, in an array, each of its elements.
enum class FieldKind : std::uint8_t { integer, character, pointer, string_pointer };

// One "field:" line of an event's format file.
struct FieldFormat {
  std::string name;
  std::string type;  // As declared, less the name: "char[16]", "__data_loc u32[]".
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
  bool is_signed = false;
  FieldPlace place = FieldPlace::fixed;
  FieldKind kind = FieldKind::integer;
  bool is_array = false;
  std::uint8_t element_size = 1;  // 1, 2, 4 or 8. A type of any other or of unknown size is an array of bytes.

  bool is_common() const { return name.starts_with("common_"); }
  bool is_text() const { return is_array && kind == FieldKind::character; }
};

// An event's format file, parsed.
struct EventFormat {
  std::uint16_t id = 0;
  std::string system;
  std::string name;
  std::vector<FieldFormat> fields;  // The common_* ones too.
  std::string print_format;
  std::string file_text{};  // As the catalog was given it.

  // Null if there is none.
  const FieldFormat* field(std::string_view field_name) const;
};

// Nothing if the text lacks a name or an ID, or has a field that cannot be read.
std::optional<EventFormat> parse_event_format(std::string_view system, std::string_view text, WordSize word_size);

}  // namespace sonde
