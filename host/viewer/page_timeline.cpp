#include "host/viewer/page_timeline.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "common/base/text.hpp"
#include "host/output/warnings.hpp"

namespace sonde {
namespace {

constexpr std::uint64_t page_second_ns = 1'000'000'000;

// Times in the page count from a whole second, since JavaScript's numbers are exact only up to 2^53.
std::uint64_t page_epoch_ns(const TimeRange& time) { return time.first_ns / page_second_ns * page_second_ns; }

// Rows of numbers as one string. A number is written in base 32, highest digit first, in the letters of base64: the
// second 32 stand for digits that are not the last. A row opens with its distance from the last one, and its length.
class PackedRows {
 public:
  explicit PackedRows(const TimeRange& time) : time_{time}, last_from_ns_{page_epoch_ns(time)} {}

  // Rows come in the order of their starts. What lies outside the window is left out.
  void add(std::uint64_t from_ns, std::uint64_t to_ns, std::initializer_list<std::uint64_t> numbers) {
    if (!time_.overlaps(from_ns, to_ns)) return;
    from_ns = std::max({from_ns, time_.first_ns, last_from_ns_});
    append(from_ns - std::exchange(last_from_ns_, from_ns));
    append(std::clamp(to_ns, from_ns, time_.last_ns) - from_ns);
    for (const auto number : numbers) append(number);
    ++count_;
  }

  // 1 if the page has only a part of the span, plus 2 if it crosses a loss.
  std::uint64_t doubts_of(const Timeline::Span& span) const {
    const bool is_cut = span.is_open || span.from_ns < time_.first_ns || span.to_ns > time_.last_ns;
    return (is_cut ? 1U : 0U) | (span.crosses_loss ? 2U : 0U);
  }

  Json take(std::initializer_list<std::string_view> columns) {
    return {{"count", count_}, {"columns", std::vector(columns)}, {"rows", std::move(text_)}};
  }

 private:
  void append(std::uint64_t number) {
    constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (auto shift = (std::bit_width(number | 1) - 1) / 5 * 5; shift > 0; shift -= 5)
      text_ += digits[32 + static_cast<std::size_t>(number >> shift & 31)];
    text_ += digits[static_cast<std::size_t>(number & 31)];
  }

  TimeRange time_;
  std::uint64_t last_from_ns_;
  std::uint64_t count_ = 0;
  std::string text_;
};

// In a column that may have no value, 0 stands for none.
std::uint64_t one_more(std::optional<std::uint32_t> number) { return number ? std::uint64_t{*number} + 1 : 0; }
// The page's columns are signed 32-bit numbers, and wrap back.
std::uint64_t low_word(std::int64_t number) { return static_cast<std::uint32_t>(number); }

Json packed_slices(const TimelineWindow& window) {
  PackedRows rows{window.time};
  for (const auto& row : window.tables.slices) {
    rows.add(row.from_ns, row.to_ns, {rows.doubts_of(row), row.cpu, row.thread, low_word(row.priority), row.end_state});
  }
  return rows.take({"doubts", "cpu", "thread", "priority", "state"});
}

Json packed_delays(const TimelineWindow& window) {
  PackedRows rows{window.time};
  for (const auto& row : window.tables.delays) {
    const auto interrupt =
        row.waker_interrupt ? std::optional{window.tables.interrupts[*row.waker_interrupt].name} : std::nullopt;
    rows.add(row.from_ns, row.to_ns,
             {rows.doubts_of(row), row.thread, row.is_wake_up ? 1U : 0U, one_more(row.cpu), one_more(row.waker),
              row.woken_by_interrupt ? 1U : 0U, one_more(interrupt)});
  }
  return rows.take({"doubts", "thread", "woken", "cpu?", "waker?", "byInterrupt", "interrupt?"});
}

Json packed_interrupts(const TimelineWindow& window) {
  PackedRows rows{window.time};
  for (const auto& row : window.tables.interrupts) {
    rows.add(row.from_ns, row.to_ns,
             {rows.doubts_of(row), static_cast<std::uint64_t>(row.kind), row.cpu, low_word(row.number), row.name});
  }
  return rows.take({"doubts", "kind", "cpu", "number", "name"});
}

Json packed_markers(const TimelineWindow& window) {
  PackedRows rows{window.time};
  for (const auto& row : window.tables.markers) {
    rows.add(row.from_ns, row.to_ns, {rows.doubts_of(row), row.thread, row.name, row.depth, row.is_instant ? 1U : 0U});
  }
  return rows.take({"doubts", "thread", "name", "depth", "instant"});
}

// A value from before the window still holds at its start, so it is moved there.
Json packed_levels(const TimelineWindow& window) {
  PackedRows rows{window.time};
  for (const auto& row : window.tables.levels) {
    const auto time_ns = std::max(row.time_ns, window.time.first_ns);
    rows.add(time_ns, time_ns,
             {static_cast<std::uint64_t>(row.kind), row.cpu, row.thread, row.name, low_word(row.value >> 32),
              low_word(row.value)});
  }
  return rows.take({"kind", "cpu", "thread", "name", "high", "low"});
}

Json packed_events(const TimelineWindow& window) {
  PackedRows rows{window.time};
  for (const auto& row : window.events)
    rows.add(row.time_ns, row.time_ns, {row.kind, one_more(row.thread), one_more(row.cpu)});
  return rows.take({"kind", "thread?", "cpu?"});
}

void add_page_gaps(Json& data, const TimelineWindow& window) {
  PackedRows rows{window.time};
  Interner<std::string> sentences;
  for (const auto& row : window.tables.gaps) {
    LossTally alone;
    alone.add(row.loss);
    rows.add(row.from_ns, row.to_ns,
             {one_more(row.cpu), row.hides_events ? 1U : 0U, sentences.intern(loss_sentences(alone).front()),
              row.loss.since_ns ? 0U : 1U});
  }
  data["gaps"] = rows.take({"cpu?", "ofEvents", "sentence", "guessed"});
  data["loss_sentences"] = sentences.take();
}

}  // namespace

Json page_timeline(const TimelineWindow& window) {
  const auto epoch_ns = page_epoch_ns(window.time);
  Json data{
      {"epoch_s", epoch_ns / page_second_ns},
      {"first_ns", window.time.first_ns - epoch_ns},
      {"last_ns", window.time.last_ns - epoch_ns},
      {"limit_note", window.limit_hit ? Json(timeline_limit_sentence(*window.limit_hit, window.time.last_ns)) : Json()},
      {"filter_note", window.tables.is_filtered ? Json(filtered_switches_sentence()) : Json()},
      {"texts", Json::array()},
      {"threads", Json::array()},
      {"event_kinds", Json::array()}};
  for (const auto& text : window.tables.texts) data["texts"].push_back(printable(text));
  for (const auto& thread : window.tables.threads)
    data["threads"].push_back(Json::array({printable(thread.name), thread.tid, or_null(thread.pid)}));
  for (const auto& kind : window.event_kinds)
    data["event_kinds"].push_back(Json::array({printable(kind.system), printable(kind.name)}));
  data["slices"] = packed_slices(window);
  data["delays"] = packed_delays(window);
  data["interrupts"] = packed_interrupts(window);
  data["markers"] = packed_markers(window);
  data["levels"] = packed_levels(window);
  data["events"] = packed_events(window);
  add_page_gaps(data, window);
  return data;
}

Json page_moments(const TimelineWindow& window, std::size_t count,
                  const std::function<std::pair<std::uint64_t, SampleTime>(std::size_t)>& moment) {
  PackedRows rows{window.time};
  for (std::size_t i = 0; i < count; ++i) {
    const auto [stack, time] = moment(i);
    rows.add(time.from_ns, time.to_ns,
             {stack, one_more(time.thread), one_more(time.cpu), time.period >> 32, time.period & UINT32_MAX});
  }
  return rows.take({"stack", "thread?", "cpu?", "high", "low"});
}

}  // namespace sonde
