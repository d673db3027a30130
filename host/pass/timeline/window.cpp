#include "host/pass/timeline/window.hpp"

#include <algorithm>

namespace sonde {

void TimelineWindowBuilder::on_record(const Record& record) {
  // A loss is told at its end, and may reach back into the window from any later time.
  if (std::holds_alternative<Loss>(record.body)) return builder_.observe(record);
  const TimeRange& time = window_.time;
  if (window_.limit_hit) return;
  const auto* event = std::get_if<TraceEvent>(&record.body);
  if (!reaches(record.time_ns) && record.time_ns - time.last_ns > margin_ns) {
    if (event != nullptr) builder_.extend_to(time.last_ns + margin_ns);
    return;
  }
  if (event == nullptr && !std::holds_alternative<Sample>(record.body)) return builder_.observe(record);

  if (record.time_ns < time.first_ns) {
    if (time.first_ns - record.time_ns <= margin_ns) {
      builder_.observe(record);
    } else if (event != nullptr) {
      builder_.on_early_event(record, *event);
    }
  } else if (!reaches(record.time_ns)) {
    builder_.observe(record);
  } else if (count_ == limit_) {
    window_.limit_hit = limit_;
    window_.time.last_ns = latest_ns_;
  } else {
    ++count_;
    latest_ns_ = std::max(latest_ns_, record.time_ns);
    builder_.observe(record);
    if (event != nullptr) add_event(record, *event);
  }
}

std::optional<Timeline::ThreadIndex> TimelineWindowBuilder::thread_of(const Record& record) {
  return record.tid && *record.tid >= 0 ? std::optional{builder_.thread(*record.tid)} : std::nullopt;
}

void TimelineWindowBuilder::add_event(const Record& record, const TraceEvent& event) {
  const EventFormat* format = input_.catalog() != nullptr ? input_.catalog()->format_of(event.payload) : nullptr;
  const auto kind = kinds_.intern(format != nullptr ? format->id : UINT32_MAX);
  if (kind == window_.event_kinds.size()) {
    window_.event_kinds.push_back(format != nullptr ? TimelineWindow::EventKind{format->system, format->name}
                                                    : TimelineWindow::EventKind{"[unknown]", "[unknown]"});
  }
  window_.events.push_back({record.time_ns, kind, thread_of(record), record.cpu});
}

TimelineWindow TimelineWindowBuilder::finish(std::uint64_t busy_until_ns) {
  window_.tables = builder_.finish();
  TimeRange& time = window_.time;
  time.first_ns = std::max(time.first_ns, window_.tables.first_ns);
  time.last_ns = std::max(time.first_ns, std::min(time.last_ns, std::max(window_.tables.last_ns, busy_until_ns)));
  // A damaged file can give events out of order.
  if (!std::ranges::is_sorted(window_.events, {}, &TimelineWindow::Event::time_ns))
    std::ranges::stable_sort(window_.events, {}, &TimelineWindow::Event::time_ns);
  return std::move(window_);
}

}  // namespace sonde
