#include "host/pass/timeline/builder.hpp"

#include <numeric>
#include <set>

#include "host/formats/input.hpp"

namespace sonde {
namespace {

template <class Row, class Start>
void sort_by_start(std::vector<Row>& rows, Start start) {
  if (!std::ranges::is_sorted(rows, {}, start)) std::ranges::stable_sort(rows, {}, start);
}

// Only late records leave interrupts out of order. Delays refer to their rows.
void sort_interrupts(Timeline& timeline) {
  auto& rows = timeline.interrupts;
  if (std::ranges::is_sorted(rows, {}, &Timeline::Span::from_ns)) return;
  std::vector<std::uint32_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  sort_by_start(order, [&](std::uint32_t row) { return rows[row].from_ns; });
  std::vector<std::uint32_t> new_row(rows.size());
  for (std::uint32_t row = 0; row < order.size(); ++row) new_row[order[row]] = row;
  for (auto& delay : timeline.delays) {
    if (delay.waker_interrupt) delay.waker_interrupt = new_row[*delay.waker_interrupt];
  }
  sort_by_start(rows, &Timeline::Span::from_ns);
}

// A loss may be reported long after it began, so this waits for the end. A thread may have run on any CPU.
void mark_losses(Timeline& timeline) {
  const GapIndex gaps{timeline.gaps};
  for (auto& row : timeline.slices) row.crosses_loss |= gaps.on_cpu(row.cpu, row.from_ns, row.to_ns);
  for (auto& row : timeline.interrupts) row.crosses_loss |= gaps.on_cpu(row.cpu, row.from_ns, row.to_ns);
  for (auto& row : timeline.delays) row.crosses_loss = gaps.on_any_cpu(row.from_ns, row.to_ns);
  for (auto& row : timeline.markers) row.crosses_loss = !row.is_instant && gaps.on_any_cpu(row.from_ns, row.to_ns);
}

bool counts_when_early(EventRole role) {
  return role != EventRole::interrupt_entry && role != EventRole::interrupt_exit && role != EventRole::marker;
}

// The last of each kind for each CPU.
std::vector<Timeline::Level> present_levels(const std::vector<Timeline::Level>& levels) {
  std::vector<Timeline::Level> present;
  std::set<std::pair<Timeline::Level::Kind, std::uint32_t>> seen;
  std::copy_if(levels.rbegin(), levels.rend(), std::back_inserter(present), [&](const Timeline::Level& level) {
    return level.kind != Timeline::Level::Kind::marker && seen.emplace(level.kind, level.cpu).second;
  });
  std::ranges::reverse(present);
  return present;
}

// The latest rows stay, since they show whether there is a filter.
template <class Row>
void forget_oldest(std::vector<Row>& rows) {
  constexpr std::ptrdiff_t kept = 50'000;
  if (std::ssize(rows) > 2 * kept) rows.erase(rows.begin(), rows.end() - kept);
}

}  // namespace

void TimelineBuilder::on_event(const Record& record, const TraceEvent& event) {
  if (cover(record)) take_event(record, event.payload, event.buffer);
}

void TimelineBuilder::on_sample(const Record& record, const Sample& sample) {
  if (!cover(record)) return;
  if (!sample.tracepoint.empty()) {
    take_event(record, sample.tracepoint, tracepoint_source(sample));
  } else if (!sample.leaves_cpu) {
    scheduler_.witness(moment_of(record, record.tid));
  }
}

void TimelineBuilder::on_loss(const Record& record, const Loss& loss) {
  follow_packing(record.time_ns);
  const auto cpu = record.cpu && admit_cpu(*record.cpu) ? record.cpu : std::nullopt;
  const auto before_ns = cpu ? last_ns_by_cpu_[*cpu].value_or(first_ns_) : std::max(first_ns_, draft_.tables.last_ns);
  const auto from_ns = std::min(loss.since_ns.value_or(before_ns), record.time_ns);
  // A loss from before the first record may be dated 0.
  if (from_ns != 0) first_ns_ = std::min(first_ns_, from_ns);
  first_ns_ = std::min(first_ns_, record.time_ns);
  draft_.tables.last_ns = std::max(draft_.tables.last_ns, record.time_ns);
  draft_.tables.gaps.push_back({std::max(from_ns, first_ns_), record.time_ns, cpu, loss, hides_events(input_, loss)});
  Timeline::Gap& gap = draft_.tables.gaps.back();
  gap.type = std::make_shared<const StreamType>(loss.type());
  gap.loss.declared = gap.type.get();
  if (!hides_events(input_, loss)) return;
  scheduler_.lose(cpu);
  for (auto each = cpu.value_or(0); each < (cpu ? *cpu + 1 : draft_.tables.cpus); ++each) {
    interrupts_.cut(each, from_ns, true);
  }
}

void TimelineBuilder::on_name(const Record& record, const ThreadNamed& named) {
  if (record.tid) draft_.rename(*record.tid, named.name);
}

void TimelineBuilder::on_fork(const Record& record, const ThreadForked& forked) {
  if (record.tid && !forked.synthesized) draft_.note_birth(*record.tid, TimelineDraft::Birth::task_record);
}

void TimelineBuilder::on_early_event(const Record& record, const TraceEvent& event) {
  if (cover(record)) take_event(record, event.payload, event.buffer, true);
  forget_oldest(draft_.tables.slices);
  forget_oldest(draft_.tables.delays);
  if (auto& levels = draft_.tables.levels; levels.size() > levels_to_forget_at_) {
    levels = present_levels(levels);
    levels_to_forget_at_ = 2 * levels.size() + 1000;
  }
}

void TimelineBuilder::describe_start(PackFacts& facts, std::uint64_t time_ns) {
  follow_packing(time_ns);
  facts.threads_at_start = scheduler_.threads_now();
  facts.levels_at_start.clear();
  const GapIndex gaps{draft_.tables.gaps};
  for (const auto& level : present_levels(draft_.tables.levels)) {
    if (gaps.on_any_cpu(level.time_ns, time_ns)) continue;
    facts.levels_at_start.push_back({level.cpu, level.kind == Timeline::Level::Kind::frequency_khz, level.value});
  }
}

// A recording that was cut down says what was under way at its start.
void TimelineBuilder::follow_packing(std::uint64_t time_ns) {
  const auto& facts = input_.status().packed;
  if (!facts || time_ns < facts->from_ns.value_or(0)) return;
  if (facts->first_switch_ns) scheduler_.note_switch(*facts->first_switch_ns);
  if (std::exchange(has_resumed_, true) || !facts->from_ns) return;
  const auto from_ns = *facts->from_ns;
  for (const auto& thread : facts->threads_at_start) {
    if (admit_cpu(thread.cpu)) scheduler_.resume(from_ns, thread);
  }
  for (const auto& level : facts->levels_at_start) {
    const auto kind = level.is_frequency ? Timeline::Level::Kind::frequency_khz : Timeline::Level::Kind::idle_state;
    add_level({from_ns, level.cpu, std::nullopt}, kind, static_cast<std::int32_t>(level.cpu), level.value);
  }
  if (!facts->threads_at_start.empty() || !facts->levels_at_start.empty()) first_ns_ = std::min(first_ns_, from_ns);
}

void TimelineBuilder::extend_to(std::uint64_t time_ns) {
  last_event_ns_ = std::max(last_event_ns_, time_ns);
  draft_.tables.last_ns = std::max(draft_.tables.last_ns, time_ns);
}

Timeline TimelineBuilder::finish() {
  Timeline& tables = draft_.tables;
  if (const auto& facts = input_.status().packed; facts && facts->last_event_ns) {
    follow_packing(*facts->last_event_ns);
    first_ns_ = std::min(first_ns_, facts->first_switch_ns.value_or(UINT64_MAX));
    extend_to(*facts->last_event_ns);
    tables.has_wake_ups = facts->has_wake_ups;
  }
  const auto edges = scheduler_.finish(last_event_ns_);
  interrupts_.finish(last_event_ns_);
  markers_.finish(last_event_ns_);
  tables.first_ns = std::min(first_ns_, tables.last_ns);
  tables.cpus = std::max(tables.cpus, std::min(input_.device().cpus.value_or(0), Timeline::most_cpus));
  sort_by_start(tables.slices, &Timeline::Span::from_ns);
  sort_by_start(tables.delays, &Timeline::Span::from_ns);
  sort_by_start(tables.markers, &Timeline::Span::from_ns);
  sort_by_start(tables.levels, &Timeline::Level::time_ns);
  sort_by_start(tables.gaps, &Timeline::Gap::from_ns);
  sort_interrupts(tables);
  mark_losses(tables);
  tables.has_wake_ups |= std::ranges::any_of(tables.delays, &Timeline::Delay::is_wake_up);
  allow_for_hidden_switches(tables, edges, input_);
  sort_by_start(tables.slices, &Timeline::Span::from_ns);
  return std::move(tables);
}

// False if the record belongs to no CPU.
bool TimelineBuilder::cover(const Record& record) {
  follow_packing(record.time_ns);
  first_ns_ = std::min(first_ns_, record.time_ns);
  draft_.tables.last_ns = std::max(draft_.tables.last_ns, record.time_ns);
  if (!record.cpu || !admit_cpu(*record.cpu)) return false;
  last_ns_by_cpu_[*record.cpu] = record.time_ns;
  return true;
}

bool TimelineBuilder::admit_cpu(std::uint32_t cpu) {
  if (cpu >= Timeline::most_cpus) return false;
  draft_.tables.cpus = std::max(draft_.tables.cpus, cpu + 1);
  last_ns_by_cpu_.resize(draft_.tables.cpus);
  return true;
}

Moment TimelineBuilder::moment_of(const Record& record, std::optional<std::int32_t> tid) {
  return {record.time_ns, *record.cpu, tid >= 0 ? std::optional{draft_.thread(*tid)} : std::nullopt};
}

void TimelineBuilder::take_event(const Record& record, ByteView payload, std::uint64_t source, bool is_early) {
  EventCatalog* catalog = input_.catalog();
  const EventFormat* format = catalog == nullptr ? nullptr : catalog->format_of(payload);
  if (format == nullptr) return;
  last_event_ns_ = std::max(last_event_ns_, record.time_ns);
  const Moment moment = moment_of(record, catalog->tid_of(payload));
  scheduler_.witness(moment);

  if (format->id >= formats_.size()) formats_.resize(std::size_t{format->id} + 1);
  auto& known = formats_[format->id];
  if (!known || known->format != format) known = std::make_unique<KnownFormat>(recognize_format(*format));
  if (known->role == EventRole::none || (is_early && !counts_when_early(known->role))) return;
  // Two buffers may each have a copy of the same event.
  if (!known->source) known->source = source;
  if (known->source != source && known->role != EventRole::marker) return;
  // Fields state their own sizes, so the word size plays no part.
  const TargetAbi abi{input_.device().word_size.value_or(WordSize::bits64), input_.device().byte_order};
  KnownEvent event{*known, *catalog, {payload, abi}};
  if (event.is_whole()) take_known(moment, *known, event);
}

void TimelineBuilder::take_known(const Moment& moment, const KnownFormat& known, KnownEvent& event) {
  switch (known.role) {
    case EventRole::switched:
      return take_switch(moment, event);
    case EventRole::waking:
    case EventRole::woken:
    case EventRole::woken_new:
      return take_wake_up(moment, known.role, event);
    case EventRole::migrated:
      return take_move(moment, event);
    case EventRole::forked:
      return draft_.note_birth(event.int32(0), TimelineDraft::Birth::fork_event);
    case EventRole::interrupt_entry:
      return interrupts_.enter(moment, known.interrupt, event.int32(0), draft_.text(event.interrupt_name()));
    case EventRole::interrupt_exit:
      return interrupts_.exit(moment, known.interrupt, event.int32(0));
    case EventRole::frequency:
      return add_level(moment, Timeline::Level::Kind::frequency_khz, event.int32(1), event.number(0));
    case EventRole::idle_state:
      return add_level(moment, Timeline::Level::Kind::idle_state, event.int32(1), event.int32(0));
    case EventRole::marker:
      return markers_.write(moment, event.text(0));
    case EventRole::none:
      return;
  }
}

void TimelineBuilder::take_switch(const Moment& moment, KnownEvent& event) {
  const auto previous = draft_.living_thread(event.int32(1), event.text(0));
  const auto next = draft_.living_thread(event.int32(5), event.text(4));
  const auto state = event.end_state();
  interrupts_.cut(moment.cpu, moment.time_ns);  // With PREEMPT_RT, a softirq can be preempted.
  scheduler_.switch_threads(moment, {previous, event.int32(2)}, state, {next, event.int32(6)});
  if (is_last_state(state)) markers_.cut(previous, moment.time_ns);
}

void TimelineBuilder::take_wake_up(const Moment& moment, EventRole role, const KnownEvent& event) {
  if (role == EventRole::woken_new) {
    draft_.note_birth(event.int32(1), TimelineDraft::Birth::first_wake_up);
    const auto child = draft_.thread(event.int32(1));
    draft_.tables.threads[child].parent = moment.thread.value_or(TimelineDraft::idle);
  }
  const auto target = static_cast<std::uint32_t>(event.int32(3));
  if (!admit_cpu(target)) return;
  scheduler_.wake(moment, {{draft_.living_thread(event.int32(1), event.text(0)), event.int32(2)},
                           target,
                           role != EventRole::waking,
                           interrupts_.current(moment.cpu),
                           event.is_in_interrupt()});
}

void TimelineBuilder::take_move(const Moment& moment, const KnownEvent& event) {
  const auto target = static_cast<std::uint32_t>(event.int32(1));
  if (admit_cpu(target)) scheduler_.migrate(moment.time_ns, draft_.thread(event.int32(0)), target);
}

void TimelineBuilder::add_level(const Moment& moment, Timeline::Level::Kind kind, std::int32_t cpu_id,
                                std::int64_t value) {
  const auto cpu = static_cast<std::uint32_t>(cpu_id);
  if (admit_cpu(cpu)) draft_.tables.levels.push_back({moment.time_ns, kind, cpu, 0, 0, value});
}

}  // namespace sonde
