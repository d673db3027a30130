#include "host/decode/ftrace/fields.hpp"

#include <fmt/format.h>

#include "host/decode/ftrace/limits.hpp"

namespace sonde {
namespace {

bool is_stack(const EventFormat& format, const FieldFormat& field) {
  return field.is_array && field.name == "caller" && format.system == "ftrace" && format.name.ends_with("_stack");
}

void append_scalar(std::string& out, const FieldScalar& value) {
  if (const auto* text = std::get_if<std::string_view>(&value)) {
    out += *text;
  } else if (const auto* address = std::get_if<TargetAddress>(&value)) {
    fmt::format_to(std::back_inserter(out), "{:#x}", value_of(*address));
  } else if (const auto* number = std::get_if<std::int64_t>(&value)) {
    out += fmt::format_int{*number}.c_str();
  } else {
    out += fmt::format_int{std::get<std::uint64_t>(value)}.c_str();
  }
}

}  // namespace

// The declared length of `caller` means nothing: the record holds as many frames as were found.
std::optional<ByteView> stack_frames(const EventFormat& format, const TargetReader& event) {
  const auto* caller = format.field("caller");
  if (caller == nullptr || caller->offset > event.bytes().size()) return std::nullopt;
  const auto word = event.abi().word_bytes();
  const TargetReader frames{event.bytes().subspan(caller->offset), event.abi()};
  std::uint64_t most = frames.bytes().size() / word;
  // A user stack has no count, and old kernels leave it 0. Such a stack ends at a null.
  const auto* size = format.field("size");
  const auto stated = size == nullptr ? 0 : event.unsigned_at(size->offset, size->size).value_or(0);
  if (stated != 0) most = std::min(most, stated);
  const std::uint64_t end_mark = UINT64_MAX >> (64 - 8 * word);
  std::uint64_t count = 0;
  for (; count < most; ++count) {
    const auto frame = frames.unsigned_at(count * word, word);
    if (frame == end_mark || (frame == 0U && stated == 0)) break;
  }
  return frames.bytes_at(0, count * word);
}

FieldScalar FieldReader::scalar(const FieldFormat& field, std::uint64_t bits) const {
  if (field.kind == FieldKind::string_pointer) {
    if (const auto* text = strings_.find(TargetAddress{bits})) return std::string_view{*text};
  }
  if (field.kind == FieldKind::string_pointer || field.kind == FieldKind::pointer) return TargetAddress{bits};
  if (field.is_signed) return sign_extend(bits, field.element_size);
  return bits;
}

std::optional<FieldValue> FieldReader::read(const EventFormat& format, const FieldFormat& field,
                                            const TargetReader& event) {
  const bool stack = is_stack(format, field);
  const auto bytes = stack ? stack_frames(format, event) : field_bytes(field, event);
  if (!bytes) return std::nullopt;
  if (field.is_text()) return FieldScalar{text_before_nul(*bytes)};
  const TargetReader elements{*bytes, event.abi()};
  if (!field.is_array) return scalar(field, elements.unsigned_at(0, field.element_size).value_or(0));
  elements_.clear();
  while (const auto bits = elements.unsigned_at(elements_.size() * field.element_size, field.element_size)) {
    elements_.push_back(stack ? TargetAddress{*bits} : scalar(field, *bits));
  }
  return std::span<const FieldScalar>{elements_};
}

bool FieldReader::append_all(const EventFormat& format, const TargetReader& event, std::string& out) {
  const auto start = out.size();
  bool whole = true;
  for (const auto& field : format.fields) {
    if (field.is_common() || out.size() - start > longest_event_text) continue;
    out.append(out.size() == start ? "" : " ").append(field.name) += '=';
    const auto value = read(format, field, event);
    if (!value) {
      whole = false;
      out += "<damaged>";
    } else if (const auto* elements = std::get_if<std::span<const FieldScalar>>(&*value)) {
      out += '{';
      for (const auto& element : *elements) {
        if (out.size() - start > longest_event_text) break;
        if (&element != elements->data()) out += ',';
        append_scalar(out, element);
      }
      out += '}';
    } else {
      append_scalar(out, std::get<FieldScalar>(*value));
    }
  }
  return whole;
}

}  // namespace sonde
