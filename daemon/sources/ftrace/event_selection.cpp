#include "daemon/sources/ftrace/event_selection.hpp"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <map>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/base/typed_names.hpp"
#include "daemon/sources/ftrace/saved_settings.hpp"
#include "daemon/sources/line_reader.hpp"

namespace sonde {
namespace {

std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words;
  for (auto word = take_word(text); !word.empty(); word = take_word(text)) words.emplace_back(word);
  return words;
}

std::vector<std::string> events_of_system(const TraceFolder& top, const std::string& system) {
  auto names = list_folder(top.path("events/" + system));
  std::erase_if(names, [&](const std::string& name) {
    return system == "ftrace" ? name != "bprint" && name != "bputs" && name != "print"
                              : name == "enable" || name == "filter";
  });
  return names;
}

// A folder has a link from each folder in it, though not from Linux 6.6.
std::size_t count_events_of_system(const TraceFolder& top, const File& events, const std::string& system) {
  struct stat status {};
  if (::fstatat(events.descriptor(), system.c_str(), &status, 0) != 0 || !S_ISDIR(status.st_mode)) return 0;
  return status.st_nlink > 2 ? status.st_nlink - 2 : events_of_system(top, system).size();
}

bool matches_any(std::string_view pattern, const std::vector<std::string>& names) {
  return std::ranges::any_of(names, [&](std::string_view name) {
    const auto system = take_until(name, ':');
    return event_matches(pattern, system, name);
  });
}

SetupError unknown_event(const std::string& pattern, const std::vector<std::string>& offered) {
  const auto near = near_names(pattern, offered);
  return {"this device has no event '" + pattern + "'",
          (near.empty() ? "" : "did you mean " + join(near, " or ") + "? ") + "'sonde list' shows them all"};
}

// Returns the kernel's complaint. After a refusal, the filter file holds the filter, a caret and "parse_error: WHY".
std::string set_filter(const TraceFolder& buffer, const ChosenEvent& event, const std::string& filter) {
  if (buffer.try_write(event.folder() + "/filter", filter)) return "";
  constexpr std::string_view mark = "parse_error: ";
  const auto text = buffer.try_read(event.folder() + "/filter").value_or("");
  const auto start = text.rfind(mark);
  return start == std::string::npos ? "it is malformed" : std::string{trim(text.substr(start + mark.size()))};
}

// `attempt` gives the kernel's complaint about an event's filter, or nothing.
void judge_filters(const std::vector<ChosenEvent>& events, const Notify& notify,
                   const std::function<std::string(const ChosenEvent&)>& attempt) {
  struct Outcome {
    bool fitted = false;
    std::vector<std::string> unfiltered;
    std::string complaint;
  };
  std::map<std::string, Outcome> outcomes;
  for (const auto& event : events) {
    if (event.filter.empty()) continue;
    auto& outcome = outcomes[event.filter];
    auto complaint = event.top_level() ? "the kernel cannot filter it" : attempt(event);
    if (complaint.empty()) {
      outcome.fitted = true;
      continue;
    }
    if (outcome.unfiltered.empty()) outcome.complaint = std::move(complaint);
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

}  // namespace

std::optional<std::uint16_t> event_id(const TraceFolder& top, const ChosenEvent& event) {
  const auto format = top.try_read(event.folder() + "/format").value_or("");
  std::string_view rest = format;
  take_until(rest, '\n');
  take_word(rest);
  return parse_number<std::uint16_t>(take_word(rest));
}

wire::EventNames offered_names(const TraceFolder& top) {
  wire::EventNames names{words_of(top.read("available_events")), words_of(top.read("available_tracers"))};
  for (const auto& name : events_of_system(top, "ftrace")) names.events.push_back("ftrace:" + name);
  std::ranges::sort(names.events);
  std::ranges::sort(names.tracers);
  return names;
}

EventCandidates event_candidates(const TraceFolder& top, const wire::Request& request, bool counts_all) {
  auto patterns = words_of(join(request.optional_events, " "));
  for (const auto& choice : request.events) patterns.push_back(choice.pattern);
  EventCandidates found;
  const File events = File::try_open(top.path("events"), O_RDONLY | O_DIRECTORY);
  for (const auto& system : list_folder(top.path("events"))) {
    if (std::ranges::none_of(patterns, [&](const auto& pattern) { return event_may_match(pattern, system); })) {
      if (counts_all) found.offered += count_events_of_system(top, events, system);
      continue;
    }
    for (const auto& name : events_of_system(top, system)) {
      ++found.offered;
      if (std::ranges::any_of(patterns, [&](const auto& pattern) { return event_matches(pattern, system, name); }))
        found.names.push_back((system + ':').append(name));
    }
  }
  // The error for a pattern that names none suggests others.
  if (!std::ranges::all_of(request.events, [&](const auto& each) { return matches_any(each.pattern, found.names); }))
    found.names = offered_names(top).events;
  std::ranges::sort(found.names);
  return found;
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
      if (matches_any(pattern, offered)) choices.push_back({pattern, ""});
    }
    if (choices.size() == before && !patterns.empty()) absent.push_back(patterns.front());
  }
  if (!absent.empty()) notify("this kernel lacks " + join(absent, ", ") + "; the rest is recorded");
  return choices;
}

void set_filters(const TraceFolder& buffer, const std::vector<ChosenEvent>& events, const Notify& notify) {
  judge_filters(events, notify, [&](const ChosenEvent& event) { return set_filter(buffer, event, event.filter); });
}

void check_filters(const TraceFolder& buffer, const std::vector<ChosenEvent>& events) {
  judge_filters(
      events, [](const std::string&) {},
      [&](const ChosenEvent& event) {
        const auto file = event.folder() + "/filter";
        const auto earlier = setting_value(file, buffer.try_read(file).value_or("none"));
        auto trial = event.filter;
        // An event that is on must go on passing what it did.
        if (buffer.try_read(event.folder() + "/enable").value_or("").starts_with('1')) {
          trial = '(' + trial + ") || common_pid >= 0";
          if (earlier != "0") trial = '(' + earlier + ") && (" + trial + ')';
        }
        auto complaint = set_filter(buffer, event, trial);
        buffer.try_write(file, earlier);
        return complaint;
      });
}

SetupError unknown_function(const std::string& glob) {
  return {"no kernel function that can be traced matches '" + glob + "'",
          "see available_filter_functions in the device's tracefs"};
}

void check_functions(const TraceFolder& top, const std::vector<std::string>& patterns) {
  std::vector<std::string> globs;
  // The kernel also takes several at once, exclusions and line numbers.
  for (const auto& glob : words_of(join(patterns, " "))) {
    if (glob.find(':') != std::string::npos) throw unknown_function(glob);  // It would be a command, such as "f:dump".
    if (!parse_number<std::uint32_t>(glob)) globs.push_back(glob.substr(glob.starts_with('!') ? 1 : 0));
  }
  if (globs.empty()) return;
  LineReader file{top.path("available_filter_functions")};
  while (file.opened() && !globs.empty()) {
    const auto lines = file.next_lines(4096);
    if (lines.empty()) throw unknown_function(globs.front());
    for (std::string_view rest = lines; !rest.empty();) {
      auto line = take_until(rest, '\n');
      const std::string name{take_word(line)};
      std::erase_if(globs, [&](const std::string& glob) {
        // On big-endian ppc64 a name has a dot before it (arch_ftrace_match_adjust).
        return ::fnmatch(glob.c_str(), &name[name.starts_with('.') && !glob.starts_with('.') ? 1 : 0], 0) == 0;
      });
    }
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
