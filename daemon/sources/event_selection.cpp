#include "daemon/sources/event_selection.hpp"

#include <algorithm>
#include <cerrno>
#include <map>

#include "common/base/event_names.hpp"
#include "common/base/near_names.hpp"
#include "common/base/text.hpp"

namespace sonde {
namespace {

std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words;
  for (auto word = take_word(text); !word.empty(); word = take_word(text)) words.emplace_back(word);
  return words;
}

std::string short_list(std::vector<std::string> names) {
  constexpr std::size_t most = 4;
  const auto rest = names.size() > most ? " and " + std::to_string(names.size() - most) + " more" : "";
  names.resize(std::min(names.size(), most));
  return join(names, ", ") + rest;
}

SetupError unknown_event(const std::string& pattern, const std::vector<std::string>& offered) {
  const auto near = near_names(pattern, offered);
  return {"this device has no event '" + pattern + "'",
          (near.empty() ? "" : "did you mean " + join(near, " or ") + "? ") + "'sonde list' shows them all"};
}

// After a refusal, the filter file holds the filter, a caret and "parse_error: WHY".
std::string filter_complaint(const TraceFolder& buffer, const ChosenEvent& event) {
  if (event.top_level()) return "the kernel cannot filter it";
  constexpr std::string_view mark = "parse_error: ";
  const auto text = buffer.try_read(event.folder() + "/filter").value_or("");
  const auto start = text.rfind(mark);
  return start == std::string::npos ? "it is malformed" : std::string{trim(text.substr(start + mark.size()))};
}

}  // namespace

wire::EventNames offered_names(const TraceFolder& top) {
  wire::EventNames names{words_of(top.read("available_events")), words_of(top.read("available_tracers"))};
  for (const std::string name : {"bprint", "bputs", "print"}) {
    if (top.has("events/ftrace/" + name)) names.events.push_back("ftrace:" + name);
  }
  std::ranges::sort(names.events);
  std::ranges::sort(names.tracers);
  return names;
}

std::vector<ChosenEvent> choose_events(const std::vector<wire::EventChoice>& choices,
                                       const std::vector<std::string>& offered) {
  std::vector<ChosenEvent> events;
  std::map<std::string_view, std::size_t> positions;
  for (const auto& choice : choices) {
    bool matched = false;
    for (const auto& full_name : offered) {
      std::string_view name = full_name;
      const auto system = take_until(name, ':');
      if (!event_matches(choice.pattern, system, name)) continue;
      matched = true;
      const auto position = positions.try_emplace(full_name, events.size()).first->second;
      if (position == events.size()) events.push_back({std::string{system}, std::string{name}, ""});
      if (!choice.filter.empty()) events[position].filter = choice.filter;
    }
    if (!matched) throw unknown_event(choice.pattern, offered);
  }
  return events;
}

std::vector<wire::EventChoice> available_choices(const std::vector<std::string>& wishes,
                                                 const std::vector<std::string>& offered, const Notify& notify) {
  std::vector<wire::EventChoice> choices;
  std::vector<std::string> absent;
  for (const auto& wish : wishes) {
    const auto before = choices.size();
    const auto patterns = words_of(wish);
    for (const auto& pattern : patterns) {
      const auto matches = [&](std::string_view name) {
        const auto system = take_until(name, ':');
        return event_matches(pattern, system, name);
      };
      if (std::ranges::any_of(offered, matches)) choices.push_back({pattern, ""});
    }
    if (choices.size() == before && !patterns.empty()) absent.push_back(patterns.front());
  }
  if (!absent.empty()) notify("this kernel lacks " + join(absent, ", ") + "; the rest is recorded");
  return choices;
}

void set_filters(const TraceFolder& buffer, const std::vector<ChosenEvent>& events, const Notify& notify) {
  struct Outcome {
    bool fitted = false;
    std::vector<std::string> unfiltered;
    std::string complaint;
  };
  std::map<std::string, Outcome> outcomes;
  for (const auto& event : events) {
    if (event.filter.empty()) continue;
    auto& outcome = outcomes[event.filter];
    if (!event.top_level() && buffer.try_write(event.folder() + "/filter", event.filter)) {
      outcome.fitted = true;
      continue;
    }
    if (outcome.unfiltered.empty()) outcome.complaint = filter_complaint(buffer, event);
    outcome.unfiltered.push_back(event.full_name());
  }
  for (const auto& [filter, outcome] : outcomes) {
    if (outcome.unfiltered.empty()) continue;
    const auto cause =
        "the filter '" + filter + "' does not fit " + short_list(outcome.unfiltered) + ": " + outcome.complaint;
    if (!outcome.fitted) throw SetupError{cause, "use the fields in the event's format file, or leave -f out"};
    notify(cause + "; recorded without it");
  }
}

void enable_events(const TraceFolder& buffer, const std::vector<ChosenEvent>& events, const Notify& notify) {
  std::vector<std::string> refused;
  int error = 0;
  for (const auto& event : events) {
    if (event.top_level() || buffer.try_write(event.folder() + "/enable", "1")) continue;
    error = errno;
    refused.push_back(event.full_name());
  }
  if (refused.empty()) return;
  const auto cause = "the kernel refused to enable " + short_list(refused) + ": " + error_text(error);
  if (refused.size() == events.size()) throw SetupError{cause, "see the device's dmesg"};
  notify(cause);
}

}  // namespace sonde
