#include "host/commands/pack/own_events.hpp"

#include <algorithm>

namespace sonde {

const std::vector<OwnEvents::NameField>& OwnEvents::name_fields_of(const EventFormat& format) {
  constexpr std::string_view suffix = "comm";
  const auto [known, is_new] = name_fields_.try_emplace(&format);
  if (!is_new) return known->second;
  for (const FieldFormat& field : format.fields) {
    if (!field.is_text() || !field.name.ends_with(suffix)) continue;
    const FieldFormat* tid = format.field(field.name.substr(0, field.name.size() - suffix.size()) + "pid");
    known->second.push_back({&field, tid != nullptr ? tid : format.field("pid")});
  }
  return known->second;
}

std::optional<ByteView> OwnEvents::choose(ByteView payload) {
  const bool is_running = pass_.task().has_id(id_);
  const EventFormat* format = pass_.input().format_of(payload);
  if (format == nullptr) return is_running ? std::optional{payload} : std::nullopt;

  bool is_chosen = is_running;
  const TargetReader event{payload, pass_.input().catalog()->abi()};
  payload_.assign(payload.begin(), payload.end());
  for (const NameField& field : name_fields_of(*format)) {
    bool is_own = is_running && field.tid == nullptr;
    bool is_idle = false;
    if (const auto tid = field.tid != nullptr ? event.unsigned_at(field.tid->offset, field.tid->size) : std::nullopt) {
      is_own = pass_.machine().task_of(std::nullopt, static_cast<std::int32_t>(*tid)).has_id(id_);
      is_idle = *tid == 0;
    }
    is_chosen = is_chosen || is_own;
    const auto room = field_bytes(*field.name, event);
    if (!room) continue;
    // As ftrace prints a name that it does not know. The rest of the room may hold the end of an earlier name.
    auto name = is_own || is_idle ? text_before_nul(*room) : std::string_view{"<...>"};
    if (!is_own && !is_idle && name.size() >= room->size()) name = room->size() > 1 ? "?" : "";
    const auto at = payload_.begin() + (room->data() - payload.data());
    std::fill_n(at, room->size(), 0);
    std::ranges::copy(as_bytes(name), at);
  }
  return is_chosen ? std::optional{ByteView{payload_}} : std::nullopt;
}

}  // namespace sonde
