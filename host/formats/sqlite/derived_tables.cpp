#include "host/formats/sqlite/derived_tables.hpp"

#include <algorithm>
#include <array>

#include "host/code/unwind/unwinder.hpp"
#include "host/formats/sqlite/schema.hpp"
#include "host/output/wording.hpp"

namespace sonde::sql {
namespace {

template <class Value>
std::optional<Value> only_if(bool condition, const Value& value) {
  return condition ? std::optional{value} : std::nullopt;
}

template <class Reason>
std::optional<std::string_view> reason_name(const std::optional<Reason>& reason) {
  return reason ? std::optional{describe(*reason).name} : std::nullopt;
}

// Calls `write` with the columns that every table of spans opens with, and the row.
template <class Row, class Write>
void for_each_span(const std::vector<Row>& rows, const Write& write) {
  std::size_t id = 0;
  for (const Row& row : rows) {
    write(std::tuple{id++, row.from_ns, row.to_ns, row.to_ns - row.from_ns, row.is_open, row.crosses_loss}, row);
  }
}

void write_frames(TableWriter& frames, std::size_t stack_id, const PlaceStack& stack, const NamedStacks& named) {
  std::uint32_t depth = 0;
  for (const std::uint32_t index : stack.places) {
    const Place& place = named.places[index];
    const auto position = only_if(place.position.has_value(), TargetAddress{place.position.value_or(0)});
    for (std::size_t i = place.frames.size(); i-- > 0;) {
      const Function& function = named.functions[place.frames[i].function];
      const SourceLine& source = place.lines[i];
      frames.add(stack_id, depth++, function.label, function.file, position, function.kind == Function::Kind::kernel,
                 place.frames[i].inlined, null_if_empty(named.source_files[source.file]),
                 only_if(source.line != 0, source.line), reason_name(function.reason), function.unverified);
    }
  }
}

}  // namespace

bool needs_timeline(const TableDemand& demand) {
  constexpr std::array tables{"threads", "slices", "delays", "interrupts", "markers", "levels"};
  return demand.has("events", "thread_id") || demand.has("samples", "thread_id") ||
         std::ranges::any_of(tables, [&](const char* table) { return demand.has(table); });
}

void write_timeline(Filling& filling, const Timeline& timeline) {
  const auto thread = [&](Timeline::ThreadIndex index) {
    const Timeline::Thread& row = timeline.threads[index];
    return std::tuple{index, row.pid, row.tid, null_if_empty(row.name)};
  };
  const auto text = [&](Timeline::TextIndex index) { return null_if_empty(timeline.texts[index]); };

  TableWriter threads{filling, "threads"};
  for (Timeline::ThreadIndex index = 0; index < timeline.threads.size(); ++index) threads.add(thread(index));

  TableWriter slices{filling, "slices"};
  for_each_span(timeline.slices, [&](const auto& span, const Timeline::Slice& row) {
    slices.add(span, row.cpu, thread(row.thread), row.priority, text(row.end_state));
  });

  TableWriter delays{filling, "delays"};
  for_each_span(timeline.delays, [&](const auto& span, const Timeline::Delay& row) {
    delays.add(span, row.cpu, thread(row.thread), row.priority, row.is_wake_up ? "wake_up" : "preempted", row.waker,
               row.waker_cpu, row.woken_by_interrupt, row.waker_interrupt);
  });

  TableWriter interrupts{filling, "interrupts"};
  for_each_span(timeline.interrupts, [&](const auto& span, const Timeline::Interrupt& row) {
    interrupts.add(span, row.cpu, name_of(row.kind), row.number, text(row.name));
  });

  TableWriter markers{filling, "markers"};
  for_each_span(timeline.markers, [&](const auto& span, const Timeline::Marker& row) {
    markers.add(span, thread(row.thread), timeline.texts[row.name], row.depth, row.is_instant);
  });

  TableWriter levels{filling, "levels"};
  for (const Timeline::Level& row : timeline.levels) {
    constexpr std::array kinds{"frequency_khz", "idle_state", "marker"};
    const bool is_marker = row.kind == Timeline::Level::Kind::marker;
    levels.add(row.time_ns, kinds.at(static_cast<std::size_t>(row.kind)), only_if(!is_marker, row.cpu),
               only_if(is_marker, row.thread), text(row.name), row.value);
  }
}

bool needs_stacks(const TableDemand& demand) {
  return demand.has("stacks") || demand.has("frames") || demand.has("samples", "stack_id");
}

void write_stacks(Filling& filling, const NamedStacks& named) {
  TableWriter stacks{filling, "stacks"};
  TableWriter frames{filling, "frames"};
  std::vector<std::string> labels;
  labels.reserve(named.functions.size());
  for (const Function& function : named.functions) labels.push_back(folded_name(function.label));
  const bool wants_folded = filling.demand.has("stacks", "folded");
  std::vector<NamedFrame> path;
  std::string folded;
  for (std::size_t id = 0; id < named.stacks.size(); ++id) {
    const PlaceStack& stack = named.stacks[id];
    if (wants_folded) named.frames_of(stack, path);
    folded.clear();
    for (const NamedFrame& frame : path) folded.append(folded.empty() ? "" : ";").append(labels[frame.function]);
    const Function& innermost = named.functions[named.places[stack.places.front()].frames.front().function];
    stacks.add(id, innermost.label, innermost.file, folded, reason_name(stack.cut), stack.reaches_entry);
    if (frames.is_wanted()) write_frames(frames, id, stack, named);
  }
}

void write_maps(Filling& filling, const MapHistory& history) {
  TableWriter maps{filling, "maps"};
  for (const SeenMap& map : history.maps) {
    const MapFacts& facts = map.facts;
    maps.add(map.time_ns, map.pid, map.comm, facts.start, facts.end,
             only_if(facts.end >= facts.start, value_of(facts.end) - value_of(facts.start)),
             TargetAddress{facts.offset}, facts.name.path, facts.name.deleted, facts.executable, facts.major,
             facts.minor, facts.inode, facts.generation, null_if_empty(facts.build_id), facts.synthesized, map.file);
  }
}

void write_device(Filling& filling, const Input& input, const Summary& summary) {
  const Device& device = input.device();
  const auto word_size = only_if(device.word_size.has_value(), static_cast<int>(device.word_size.value_or(WordSize{})));
  TableWriter{filling, "device"}.add(schema_version, input.format_name(), null_if_empty(device.arch), word_size,
                                     device.byte_order == std::endian::big ? "big" : "little", device.page_size,
                                     device.cpus, null_if_empty(device.hostname), null_if_empty(device.kernel_release),
                                     null_if_empty(device.recorder), null_if_empty(device.clock), device.wall_offset_ns,
                                     summary.first_time_ns, summary.last_time_ns, summary.events, summary.samples,
                                     summary.losses.known_count(), summary.losses.exact(), input.status().complete);
}

}  // namespace sonde::sql
