#include "host/remote/pmu_inquiry.hpp"

#include "common/base/error.hpp"
#include "common/wire/archive.hpp"
#include "host/remote/client.hpp"

namespace sonde {

wire::Pmus ask_pmus(const Target& target) {
  std::optional<wire::Pmus> pmus;
  const auto on_frame = [&](const wire::Frame& frame) {
    pmus = wire::decode<wire::Pmus>(frame);
    return pmus.has_value();
  };
  Conversation{target}.run(wire::encode(wire::AskPmus{}), {on_frame});
  return std::move(*pmus);
}

void count_on(const Target& target, const Counting& counting) {
  Conversation conversation{target};
  bool asked = false;
  const auto on_frame = [&](const wire::Frame& frame) {
    if (asked) {
      const auto counts = wire::decode<wire::Counts>(frame);
      return counts && (!counting.on_counts(*counts) || counts->last);
    }
    const auto pmus = wire::decode<wire::Pmus>(frame);
    if (!pmus) return false;
    const auto request = wire::encode(counting.make_request(*pmus));
    if (request.payload.size() > wire::largest_request) {
      throw SetupError{"the counters, with their lists of CPUs, do not fit in a request", "ask for fewer"};
    }
    conversation.send(request);
    asked = true;
    return false;
  };
  const auto on_interrupt = [&] {
    if (!asked) throw Interrupted{};
    conversation.send(wire::encode(wire::Stop{}));
  };
  conversation.run(wire::encode(wire::AskPmus{}), {on_frame, on_interrupt});
}

}  // namespace sonde
