#include "host/pass/timeline/nested_spans.hpp"

#include <algorithm>

#include "common/base/text.hpp"

namespace sonde {

void InterruptTracker::enter(const Moment& moment, Timeline::Interrupt::Kind kind, std::int32_t number,
                             Timeline::TextIndex name) {
  if (moment.cpu >= open_by_cpu_.size()) open_by_cpu_.resize(std::size_t{moment.cpu} + 1);
  auto& open = open_by_cpu_[moment.cpu];
  // No handler interrupts itself, and a softirq interrupts no handler at all.
  const auto stale = std::ranges::find_if(open, [&](std::uint32_t row) {
    return kind == Timeline::Interrupt::Kind::softirq || (rows_[row].kind == kind && rows_[row].number == number);
  });
  cut_above(open, std::min(static_cast<std::size_t>(stale - open.begin()), deepest - 1), 0);
  open.push_back(static_cast<std::uint32_t>(rows_.size()));
  rows_.push_back({{moment.time_ns, moment.time_ns}, kind, moment.cpu, number, name});
}

void InterruptTracker::exit(const Moment& moment, Timeline::Interrupt::Kind kind, std::int32_t number) {
  if (moment.cpu >= open_by_cpu_.size()) return;
  auto& open = open_by_cpu_[moment.cpu];
  const auto found = std::ranges::find_if(
      open, [&](std::uint32_t row) { return rows_[row].kind == kind && rows_[row].number == number; });
  if (found == open.end()) return;
  cut_above(open, static_cast<std::size_t>(found - open.begin()) + 1, 0);
  end_span(rows_[open.back()], moment.time_ns);
  open.pop_back();
}

std::optional<std::uint32_t> InterruptTracker::current(std::uint32_t cpu) const {
  if (cpu >= open_by_cpu_.size() || open_by_cpu_[cpu].empty()) return std::nullopt;
  return open_by_cpu_[cpu].back();
}

void InterruptTracker::cut(std::uint32_t cpu, std::uint64_t time_ns, bool by_loss) {
  if (cpu < open_by_cpu_.size()) cut_above(open_by_cpu_[cpu], 0, time_ns, by_loss);
}

void InterruptTracker::cut_above(std::vector<std::uint32_t>& open, std::size_t depth, std::uint64_t time_ns,
                                 bool by_loss) {
  for (; open.size() > depth; open.pop_back()) {
    auto& row = rows_[open.back()];
    end_span(row, time_ns);
    row.is_open = true;
    row.crosses_loss = by_loss;
  }
}

void InterruptTracker::finish(std::uint64_t end_ns) {
  for (auto& open : open_by_cpu_) cut_above(open, 0, end_ns);
}

void MarkerTracker::write(const Moment& moment, std::string_view text) {
  if (!moment.thread) return;
  if (text.ends_with('\n')) text.remove_suffix(1);
  auto& rows = draft_.tables.markers;
  auto& open = open_by_thread_[*moment.thread];
  auto rest = text;
  const auto letter = take_until(rest, '|');
  const bool has_pid = parse_number<std::int64_t>(take_until(rest, '|')).has_value();
  if (letter == "E" && !open.empty()) {
    end_span(rows[open.back()], moment.time_ns);
    open.pop_back();
    return;
  }
  if (letter == "C" && has_pid && add_level(moment, rest)) return;
  const bool begins = letter == "B" && has_pid;
  const auto depth = static_cast<std::uint32_t>(open.size());
  if (begins) open.push_back(rows.size());
  rows.push_back({{moment.time_ns, moment.time_ns}, *moment.thread, draft_.text(begins ? rest : text), depth, !begins});
}

bool MarkerTracker::add_level(const Moment& moment, std::string_view name_and_value) {
  const auto name = take_until(name_and_value, '|');
  const auto value = parse_number<std::int64_t>(take_until(name_and_value, '|'));
  if (!value) return false;
  draft_.tables.levels.push_back(
      {moment.time_ns, Timeline::Level::Kind::marker, moment.cpu, *moment.thread, draft_.text(name), *value});
  return true;
}

void MarkerTracker::cut(Timeline::ThreadIndex thread, std::uint64_t time_ns) {
  const auto node = open_by_thread_.extract(thread);
  if (node.empty()) return;
  for (const auto row : node.mapped()) {
    end_span(draft_.tables.markers[row], time_ns);
    draft_.tables.markers[row].is_open = true;
  }
}

void MarkerTracker::finish(std::uint64_t end_ns) {
  while (!open_by_thread_.empty()) cut(open_by_thread_.begin()->first, end_ns);
}

}  // namespace sonde
