#pragma once

#include <functional>

#include "common/wire/counters.hpp"
#include "host/remote/target.hpp"

// Questions about a device's counters, each over one link. Both throw as a Conversation does.
namespace sonde {

wire::Pmus ask_pmus(const Target& target);

struct Counting {
  std::function<wire::CountRequest(const wire::Pmus&)> make_request;
  // From the first, which holds zeros, to the last. Returns false to have no more.
  std::function<bool(const wire::Counts&)> on_counts;
};
// Until the request's duration is over, the target's command has ended, or the user interrupts it.
void count_on(const Target& target, const Counting& counting);

}  // namespace sonde
