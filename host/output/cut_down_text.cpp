#include "host/output/cut_down_text.hpp"

#include "common/base/text.hpp"
#include "host/output/wording.hpp"

namespace sonde {

std::string cut_down_text(const PackFacts& facts) {
  std::vector<std::string> parts;
  for (const auto id : facts.ids) parts.push_back("process or thread " + std::to_string(id));
  std::vector<std::string> ends;
  if (facts.from_ns) ends.push_back("from " + seconds_text(*facts.from_ns) + " s");
  if (facts.to_ns) ends.push_back("up to " + seconds_text(*facts.to_ns) + " s");
  if (!ends.empty()) parts.push_back("the time " + join(ends, " "));
  return join(parts, " and ");
}

std::string cut_down_warning(const PackFacts& facts) {
  return "the recording was cut down to " + cut_down_text(facts) +
         (facts.ids.empty() ? "; what began before or ended after counts only within it"
                            : "; shares and totals are of that alone, and what else the device did is unknown");
}

}  // namespace sonde
