#include "host/decode/ftrace/event_format.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "host/decode/ftrace/c_types.hpp"

namespace sonde {
namespace {

constexpr std::size_t most_fields = 1024;

bool consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text = trim(text.substr(prefix.size()));
  return true;
}

constexpr bool is_word_size(std::uint32_t size) { return size == 1 || size == 2 || size == 4 || size == 8; }

// "TYPE NAME", "TYPE NAME[LENGTH]" or "TYPE[] NAME", in parts.
struct Declaration {
  std::string_view element_type;
  std::string_view name;
  std::string_view brackets;
};

Declaration split_declaration(std::string_view text) {
  Declaration parts;
  if (text.ends_with(']') && text.find('[') != std::string_view::npos) {
    parts.brackets = text.substr(text.find('['));
    text = trim(text.substr(0, text.find('[')));
  }
  parts.name = text.substr(text.find_last_of(" \t*]") + 1);
  text.remove_suffix(parts.name.size());
  if (text.find('[') != std::string_view::npos) parts.brackets = trim(text.substr(text.find('[')));
  parts.element_type = trim(text.substr(0, text.find('[')));
  return parts;
}

// The size of an element of `field`, or 0 if nothing tells it.
std::uint32_t element_size_of(const FieldFormat& field, const Declaration& parts, std::optional<CType> type) {
  if (!field.is_array) return field.size;
  if (type) return type->size;
  if (field.place != FieldPlace::fixed || parts.brackets.size() < 2) return 0;
  const auto length = parse_number<std::uint32_t>(trim(parts.brackets.substr(1, parts.brackets.size() - 2)));
  return length.value_or(0) != 0 && field.size % *length == 0 ? field.size / *length : 0;
}

void classify(FieldFormat& field, Declaration parts, WordSize word_size) {
  if (consume(parts.element_type, "__data_loc")) {
    field.place = FieldPlace::data_loc;
  } else if (consume(parts.element_type, "__rel_loc")) {
    field.place = FieldPlace::rel_loc;
  } else if (field.size == 0) {
    field.place = FieldPlace::to_end;
  }
  field.is_array = field.place != FieldPlace::fixed || !parts.brackets.empty();
  const auto type = find_c_type(parts.element_type, word_size);
  const auto element_size = element_size_of(field, parts, type);
  if (!is_word_size(element_size)) {
    field.is_array = true;
    field.is_signed = false;
    return;
  }
  field.element_size = static_cast<std::uint8_t>(element_size);
  if (type && type->is_pointer) {
    field.kind = type->is_char ? FieldKind::string_pointer : FieldKind::pointer;
  } else if (type && type->is_char && element_size == 1) {
    field.kind = FieldKind::character;
  }
}

// `line` is what follows "field:".
std::optional<FieldFormat> parse_field(std::string_view line, WordSize word_size) {
  const auto parts = split_declaration(trim(take_until(line, ';')));
  std::optional<std::uint32_t> offset;
  std::optional<std::uint32_t> size;
  FieldFormat field;
  while (!line.empty()) {
    auto attribute = trim(take_until(line, ';'));
    if (consume(attribute, "offset:")) {
      offset = parse_number<std::uint32_t>(attribute);
    } else if (consume(attribute, "size:")) {
      size = parse_number<std::uint32_t>(attribute);
    } else if (consume(attribute, "signed:")) {
      field.is_signed = attribute == "1";
    }
  }
  if (parts.name.empty() || !offset || !size) return std::nullopt;
  field.name = parts.name;
  field.type.append(parts.element_type).append(parts.brackets);
  field.offset = *offset;
  field.size = *size;
  classify(field, parts, word_size);
  return field;
}

}  // namespace

const FieldFormat* EventFormat::field(std::string_view field_name) const {
  const auto found = std::ranges::find(fields, field_name, &FieldFormat::name);
  return found == fields.end() ? nullptr : &*found;
}

std::optional<EventFormat> parse_event_format(std::string_view system, std::string_view text, WordSize word_size) {
  EventFormat format;
  format.system = system;
  std::optional<std::uint16_t> id;
  // The print format comes last, and may span lines: the kernel does not escape every newline in it.
  while (!(text = trim(text)).empty() && !consume(text, "print fmt:")) {
    auto line = trim(take_until(text, '\n'));
    if (consume(line, "name:")) {
      format.name = line;
    } else if (consume(line, "ID:")) {
      id = parse_number<std::uint16_t>(line);
    } else if (consume(line, "field:") || consume(line, "field special:")) {
      auto field = parse_field(line, word_size);
      if (!field || format.fields.size() == most_fields) return std::nullopt;
      format.fields.push_back(std::move(*field));
    }
  }
  if (format.name.empty() || !id) return std::nullopt;
  format.id = *id;
  format.print_format = text;
  return format;
}

}  // namespace sonde
