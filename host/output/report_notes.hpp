#pragma once

#include <string>
#include <vector>

#include "host/analysis/profile.hpp"
#include "host/output/stack_caveats.hpp"
#include "host/output/writer.hpp"

// What a report says besides its figures, in the same words for every form.
namespace sonde {

// "120 samples of cpu-clock", or "1.500000 s off the CPU in 12 waits (context-switches)".
std::string counter_heading(const CounterProfile& counter);
// How whole its stacks and waits are, one sentence each.
std::vector<std::string> counter_notes(const CounterProfile& counter);

void write_shortfalls(const Profile& profile, std::string_view heading_suffix, Writer& out);

// Losses and shortfalls, one sentence each, for a form that has no room for them.
std::vector<std::string> report_caveats(const Profile& profile);

}  // namespace sonde
