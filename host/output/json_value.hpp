#pragma once

#include <optional>
#include <string>
#include <utility>

#include <nlohmann/json.hpp>

#include "host/output/writer.hpp"
#include "host/pass/loss_tally.hpp"

// Only for sources that write JSON: the library is slow to compile.
namespace sonde {

using Json = nlohmann::ordered_json;

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

inline Json text_or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }

// The stable name of an UnknownReason, a CutReason or the like.
template <class Reason>
Json reason_or_null(const std::optional<Reason>& reason) {
  return reason ? Json(describe(*reason).name) : Json();
}

// Many readers hold every number as a double, and would round a larger one without a word.
constexpr std::int64_t largest_exact_number = std::int64_t{1} << 53;

template <class Rows, class Convert>
Json json_list(const Rows& rows, const Convert& convert) {
  Json list = Json::array();
  for (const auto& row : rows) list.push_back(convert(row));
  return list;
}

// Bytes that are not UTF-8 become U+FFFD. All but ASCII is escaped, since the C1 controls can steer a terminal.
inline std::string json_text(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', true, Json::error_handler_t::replace);
}

// Writes an object with one more key, whose list is written an element at a time: as a whole it would take many times
// the room of its text.
template <class List, class WriteElement>
void write_with_list(const Json& object, std::string_view key, const List& list, Writer& out, WriteElement write) {
  auto opening = json_text(object);
  opening.pop_back();
  out.write(opening.append(",\"").append(key).append("\":["));
  std::string_view separator = "\n";
  for (const auto& element : list) {
    out.write(std::exchange(separator, ",\n"));
    write(element);
  }
  out.write("]}");
}

// The sum of periods that an amount stands for. Beyond 64 bits it is no integer.
Json weight_json(std::uint64_t amount, std::uint64_t unit);

// Sets "lost", "lost_exact", "lost_by_unit" and "losses".
void add_losses(Json& document, const LossTally& losses);

}  // namespace sonde
