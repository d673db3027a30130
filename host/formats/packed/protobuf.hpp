#pragma once

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "host/formats/packed/entries.hpp"

// From the members that for_fields() lists to protobuf, and back. Signed numbers are zigzag-coded, an absent optional
// and empty bytes are left out, and a list is a repeated field.
namespace sonde::packed {

// Thrown, like protozero's own, for what no writer makes.
struct MalformedEntry : protozero::exception {};

inline void require_sound(bool condition) {
  if (!condition) throw MalformedEntry{};
}

template <class Value>
concept TextOrBytes = Is<Value, std::string> || Is<Value, std::string_view> || Is<Value, Bytes> || Is<Value, ByteView>;
template <class Value>
concept Optional = Is<Value, std::optional<typename Value::value_type>>;
template <class Value>
concept List = Is<Value, std::vector<typename Value::value_type>> && !TextOrBytes<Value>;

// Appends one message.
void encode(std::string& out, const auto&... parts);
// Views among the parts point into `message`.
void decode(std::string_view message, auto&... parts);

template <class Value>
void put_value(protozero::pbf_writer& out, protozero::pbf_tag_type number, const Value& value) {
  if constexpr (Optional<Value>) {
    if (value) put_value(out, number, *value);
  } else if constexpr (List<Value>) {
    for (const auto& item : value) put_value(out, number, item);
  } else if constexpr (TextOrBytes<Value>) {
    out.add_bytes(number, value.empty() ? "" : reinterpret_cast<const char*>(value.data()), value.size());
  } else if constexpr (std::signed_integral<Value>) {
    out.add_sint64(number, value);
  } else if constexpr (std::integral<Value> || std::is_enum_v<Value>) {
    out.add_uint64(number, static_cast<std::uint64_t>(value));
  } else {
    std::string inner;
    encode(inner, value);
    out.add_bytes(number, inner);
  }
}

void encode(std::string& out, const auto&... parts) {
  protozero::pbf_writer writer{out};
  const auto put = [&]<class Value>(protozero::pbf_tag_type number, const Value& value) {
    if constexpr (TextOrBytes<Value>) {
      if (value.empty()) return;
    }
    put_value(writer, number, value);
  };
  (for_fields(put, parts), ...);
}

inline std::string_view take_bytes(protozero::pbf_reader& in) {
  require_sound(in.wire_type() == protozero::pbf_wire_type::length_delimited);
  const auto view = in.get_view();
  return {view.data(), view.size()};
}

template <class Value>
void take_value(protozero::pbf_reader& in, Value& value) {
  if constexpr (Optional<Value>) {
    take_value(in, value.emplace());
  } else if constexpr (List<Value>) {
    require_sound(value.size() < most_list_items);
    take_value(in, value.emplace_back());
  } else if constexpr (Is<Value, Bytes> || Is<Value, ByteView>) {
    const auto bytes = as_bytes(take_bytes(in));
    value = Value(bytes.begin(), bytes.end());
  } else if constexpr (TextOrBytes<Value>) {
    value = take_bytes(in);
  } else if constexpr (std::is_enum_v<Value>) {
    std::underlying_type_t<Value> number = 0;
    take_value(in, number);
    value = Value{number};
  } else if constexpr (std::integral<Value>) {
    require_sound(in.wire_type() == protozero::pbf_wire_type::varint);
    if constexpr (std::signed_integral<Value>) {
      const std::int64_t number = in.get_sint64();
      value = static_cast<Value>(number);
      require_sound(value == number);
    } else {
      const std::uint64_t number = in.get_uint64();
      value = static_cast<Value>(number);
      require_sound(static_cast<std::uint64_t>(value) == number);
    }
  } else {
    decode(take_bytes(in), value);
  }
}

void decode(std::string_view message, auto&... parts) {
  for (protozero::pbf_reader in{message.data(), message.size()}; in.next();) {
    const auto found = in.tag();
    bool is_known = false;
    const auto take = [&](protozero::pbf_tag_type number, auto& value) {
      if (number != found) return;
      is_known = true;
      take_value(in, value);
    };
    (for_fields(take, parts), ...);
    if (!is_known) in.skip();
  }
}

inline void append_varint(std::string& out, std::uint64_t value) { protozero::add_varint_to_buffer(&out, value); }

inline std::uint64_t take_varint(std::string_view& varints) {
  const char* at = varints.data();
  const auto value = protozero::decode_varint(&at, varints.data() + varints.size());
  varints.remove_prefix(static_cast<std::size_t>(at - varints.data()));
  return value;
}

}  // namespace sonde::packed
