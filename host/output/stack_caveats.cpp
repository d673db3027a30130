#include "host/output/stack_caveats.hpp"

#include "host/analysis/profile_tables.hpp"
#include "host/output/report_notes.hpp"
#include "host/output/warnings.hpp"

namespace sonde {

std::vector<std::string> stack_caveats(NamedStacks named, const std::vector<std::uint64_t>& samples) {
  std::vector<StackTally> tallies;
  tallies.reserve(samples.size());
  for (std::uint32_t stack = 0; stack < samples.size(); ++stack) {
    tallies.push_back({0, 0, stack, {samples[stack], samples[stack]}});
  }
  Profile profile;
  profile.counters.emplace_back();
  profile.threads.emplace_back();
  fill_tables(profile, std::move(named), tallies, std::nullopt);
  auto caveats = report_caveats(profile);
  add_warnings(caveats, profile.symbol_warnings);
  return caveats;
}

}  // namespace sonde
