#include "host/analysis/event_choice.hpp"

#include "common/base/text.hpp"
#include "host/pass/summary.hpp"
#include "common/base/typed_names.hpp"

namespace sonde {
namespace {

// A counter is a plain name, or SYSTEM:EVENT for a tracepoint.
bool counter_matches(std::string_view pattern, std::string_view counter) {
  const auto colon = counter.find(':');
  if (colon == std::string_view::npos) return event_matches(pattern, "", counter);
  return event_matches(pattern, counter.substr(0, colon), counter.substr(colon + 1));
}

std::string unused_pattern_warning(const std::string& pattern, Input& input, const std::string& scope) {
  std::vector<std::string> known = input.device().counters;
  for (const auto& stream : input.device().streams) known.push_back(stream.name);
  bool is_known = false;
  for (const auto& counter : known) is_known = is_known || counter_matches(pattern, counter);
  if (const EventCatalog* catalog = input.catalog()) {
    for (const EventFormat* format : catalog->formats()) {
      is_known = is_known || event_matches(pattern, format->system, format->name);
      known.push_back(format->system + ":" + format->name);
    }
  }
  const auto opening = "nothing in " + scope + " matches -e '" + pattern + "'; ";
  if (is_known) return opening + "the device knows that event, but none was recorded";
  return opening + did_you_mean(near_names(pattern, known), "replay without -e to see what it holds");
}

}  // namespace

EventChoice::EventChoice(const std::vector<std::string>& patterns) {
  for (const auto& text : patterns) patterns_.push_back({text});
}

bool EventChoice::chooses(const EventFormat& format) {
  if (chooses_all()) return true;
  if (format.id >= formats_.size()) formats_.resize(std::size_t{format.id} + 1);
  Verdict& verdict = formats_[format.id];
  if (verdict.format == &format) return verdict.chosen;
  verdict = {&format, false};
  for (auto& pattern : patterns_) {
    if (event_matches(pattern.text, format.system, format.name)) pattern.used = verdict.chosen = true;
  }
  return verdict.chosen;
}

bool EventChoice::chooses_counter(const Device& device, std::uint32_t counter) {
  if (chooses_all()) return true;
  const auto [verdict, is_new] = counters_.try_emplace(counter, false);
  if (!is_new) return verdict->second;
  for (auto& pattern : patterns_) {
    if (counter_matches(pattern.text, counter_name(device, counter))) pattern.used = verdict->second = true;
  }
  return verdict->second;
}

bool EventChoice::chooses(const StreamType& stream) {
  bool chosen = chooses_all();
  for (auto& pattern : patterns_) {
    if (counter_matches(pattern.text, stream.name)) pattern.used = chosen = true;
  }
  return chosen;
}

std::vector<std::string> EventChoice::warnings(Input& input, const std::string& scope) const {
  std::vector<std::string> warnings;
  for (const auto& pattern : patterns_) {
    if (!pattern.used) warnings.push_back(unused_pattern_warning(pattern.text, input, scope));
  }
  return warnings;
}

}  // namespace sonde
