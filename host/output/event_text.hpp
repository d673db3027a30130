#pragma once

#include "host/decode/ftrace/event_catalog.hpp"
#include "host/model/record.hpp"

// Events and losses as text, in the same words for replay and the exports. It is not yet safe for a terminal.
namespace sonde {

// An ftrace event, or the one in a tracepoint's sample.
struct EventWithFormat {
  ByteView payload;
  EventCatalog* catalog = nullptr;
  const EventFormat* format = nullptr;  // Null if the recording has none for it.
};

// For one with no format.
void append_event_bytes(const EventWithFormat& event, std::string& out);
// False if the payload is damaged, which the text then says.
inline bool append_event_text(const EventWithFormat& event, std::string& out) {
  if (event.format != nullptr) return event.catalog->append_text(*event.format, event.payload, out);
  append_event_bytes(event, out);
  return true;
}
void append_loss_text(const Loss& loss, std::string& out);

}  // namespace sonde
