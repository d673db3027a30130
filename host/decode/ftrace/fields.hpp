#pragma once

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "common/abi/target.hpp"
#include "host/decode/ftrace/event_format.hpp"
#include "host/decode/ftrace/printk_formats.hpp"

namespace sonde {

// A field's value: unknown, a number, a pointer, text, or an array.
using FieldScalar = std::variant<std::monostate, std::int64_t, std::uint64_t, TargetAddress, std::string_view>;
using FieldValue = std::variant<FieldScalar, std::span<const FieldScalar>>;

// The bytes of a field, or nothing if they lie outside the event.
inline std::optional<ByteView> field_bytes(const FieldFormat& field, const TargetReader& event) {
  if (field.place == FieldPlace::fixed) return event.bytes_at(field.offset, field.size);
  if (field.place == FieldPlace::to_end) return event.bytes_at(field.offset, event.bytes().size() - field.offset);
  const auto location = event.unsigned_at(field.offset, 4);
  if (!location) return std::nullopt;
  const std::uint64_t base = field.place == FieldPlace::rel_loc ? std::uint64_t{field.offset} + 4 : 0;
  return event.bytes_at(base + (*location & 0xffff), *location >> 16);
}

// The return addresses of a kernel_stack or user_stack event, as words. Nothing if they lie outside the event.
std::optional<ByteView> stack_frames(const EventFormat& format, const TargetReader& event);

// Turns fields into values.
class FieldReader {
 public:
  explicit FieldReader(const PrintkFormats& strings) : strings_{strings} {}

  // Nothing if the field lies outside the event. An array lasts until the next call.
  std::optional<FieldValue> read(const EventFormat& format, const FieldFormat& field, const TargetReader& event);

  // Appends "a=1 b=text c={1,2}". False if a field lay outside the event.
  bool append_all(const EventFormat& format, const TargetReader& event, std::string& out);

 private:
  FieldScalar scalar(const FieldFormat& field, std::uint64_t bits) const;

  const PrintkFormats& strings_;
  std::vector<FieldScalar> elements_;
};

}  // namespace sonde
