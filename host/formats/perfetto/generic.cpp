#include "host/formats/perfetto/generic.hpp"

#include "host/output/wording.hpp"

namespace sonde::perfetto {
namespace {

struct ElementText {
  std::string operator()(std::monostate) const { return "?"; }
  std::string operator()(std::int64_t number) const { return std::to_string(number); }
  std::string operator()(std::uint64_t number) const { return std::to_string(number); }
  std::string operator()(TargetAddress address) const { return hex_text(value_of(address)); }
  std::string operator()(std::string_view text) const { return std::string{text}; }
};

struct GenericValue {
  void operator()(std::monostate) const {}
  void operator()(std::int64_t number) const { field.add_int64(generic_field::int_value, number); }
  void operator()(std::uint64_t number) const { field.add_uint64(generic_field::uint_value, number); }
  void operator()(TargetAddress address) const { (*this)(value_of(address)); }
  void operator()(std::string_view text) const { add_text(field, generic_field::str_value, text); }
  void operator()(const FieldScalar& scalar) const { std::visit(*this, scalar); }
  void operator()(std::span<const FieldScalar> scalars) const {
    std::string text = "{";
    for (const auto& scalar : scalars)
      text.append(text.size() > 1 ? "," : "").append(std::visit(ElementText{}, scalar));
    add_text(field, generic_field::str_value, text + "}");
  }

  Message& field;
};

}  // namespace

bool add_generic_event(Message& out, const ReplayEvent& event) {
  Message body{out, ftrace_event::generic};
  const auto add_field = [&body](std::string_view name, const FieldValue& value) {
    Message field{body, generic::field};
    add_text(field, generic_field::name, name);
    std::visit(GenericValue{field}, value);
  };
  const EventFormat* format = event.format;
  add_text(body, generic::event_name, format != nullptr ? std::string_view{format->name} : "unknown");
  const bool whole = format == nullptr || event.catalog->visit_fields(*format, event.payload, add_field);
  // The tracers' own events hold bare addresses and packed arguments, which only their text explains.
  if (format == nullptr || (format->system == "ftrace" && format->name != "print")) {
    std::string text;
    append_event_text(event, text);
    add_field("text", FieldScalar{std::string_view{text}});
  }
  return whole;
}

}  // namespace sonde::perfetto
