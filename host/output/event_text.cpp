#include "host/output/event_text.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/abi/loss.hpp"
#include "host/output/wording.hpp"

namespace sonde {

void append_event_bytes(const EventWithFormat& event, std::string& out) {
  constexpr std::size_t most_bytes_shown = 32;
  const auto shown = event.payload.first(std::min(event.payload.size(), most_bytes_shown));
  fmt::format_to(std::back_inserter(out), "[no format for this event; {} bytes: {}{}]", event.payload.size(),
                 to_hex(shown), shown.size() < event.payload.size() ? "..." : "");
}

void append_loss_text(const Loss& loss, std::string& out) {
  out.append(LossFigure{loss.type(), loss.count.value_or(0), loss.count.has_value()}.text());
  if (loss.since_ns) out.append(" since ").append(seconds_text(*loss.since_ns));
  out.append(": ").append(explanation_of(loss.cause));
}

}  // namespace sonde
