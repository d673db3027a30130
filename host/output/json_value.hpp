#pragma once

#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include "host/analysis/loss_tally.hpp"

// For this folder's JSON sources only: the library is slow to compile.
namespace sonde {

using Json = nlohmann::ordered_json;

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

inline Json text_or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }

// Bytes that are not UTF-8 become U+FFFD. All but ASCII is escaped, since the C1 controls can steer a terminal.
inline std::string json_text(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', true, Json::error_handler_t::replace);
}

// Sets "lost", "lost_exact" and "losses".
void add_losses(Json& document, const LossTally& losses);

}  // namespace sonde
