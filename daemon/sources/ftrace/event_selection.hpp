#pragma once

#include "common/base/error.hpp"
#include "common/wire/control.hpp"
#include "daemon/sources/source.hpp"
#include "daemon/sources/tracefs.hpp"

namespace sonde {

struct ChosenEvent {
  std::string system;
  std::string name;
  std::string filter;

  std::string full_name() const { return system + ':' + name; }
  std::string folder() const { return "events/" + system + '/' + name; }
  // Markers and trace_printk, which the kernel writes only to the top-level buffer.
  bool top_level() const { return system == "ftrace"; }
};

// From its format file.
std::optional<std::uint16_t> event_id(const TraceFolder& top, const ChosenEvent& event);

// The events and tracers that can be asked for, sorted.
wire::EventNames offered_names(const TraceFolder& top);

// Enough of the offered events to choose those of a request from. The kernel would have to print thousands to list
// them all, and most requests name a few.
struct EventCandidates {
  std::vector<std::string> names;  // Sorted.
  std::size_t offered = 0;         // Of all systems only with `counts_all`.
};
EventCandidates event_candidates(const TraceFolder& top, const wire::Request& request, bool counts_all);

// The events that the patterns name, each once. Throws, with near names, for a pattern that names none.
std::vector<ChosenEvent> choose_events(const std::vector<wire::EventChoice>& choices,
                                       const std::vector<std::string>& offered);

// Those patterns of Request::optional_events that name an event. One notice lists the entries that name none.
std::vector<wire::EventChoice> available_choices(const std::vector<std::string>& wishes,
                                                 const std::vector<std::string>& offered, const Notify& notify);

// Sets each filter on those of its events that have its fields; a filter that fits none is an error.
void set_filters(const TraceFolder& buffer, const std::vector<ChosenEvent>& events, const Notify& notify);
// Throws as set_filters would, and leaves the buffer's filters as they were.
void check_filters(const TraceFolder& buffer, const std::vector<ChosenEvent>& events);

SetupError unknown_function(const std::string& glob);
// Throws for a glob that names no function that can be traced.
void check_functions(const TraceFolder& top, const std::vector<std::string>& patterns);

void enable_events(const TraceFolder& buffer, const std::vector<ChosenEvent>& events, const Notify& notify);

}  // namespace sonde
