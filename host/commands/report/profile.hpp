#pragma once

#include <memory>
#include <string>
#include <vector>

#include "host/pass/stacks.hpp"
#include "host/pass/summary.hpp"
#include "host/pass/timeline/window.hpp"

// Where a recording's samples fell. Lists are largest first, and ties in an order that is the same on every host.
namespace sonde {

// The threads of one process that have one name.
struct ThreadGroup {
  std::optional<std::string> comm;
  std::optional<std::int32_t> pid;
  friend auto operator<=>(const ThreadGroup&, const ThreadGroup&) = default;
};

// The samples of some threads that fell in one symbol.
struct SelfRow {
  std::uint32_t threads = 0;
  std::uint32_t function = 0;
  Weight weight;
  std::vector<Weighed<std::uint32_t>> inlined;  // The parts of it that fell in inlined functions.
};

struct FunctionRow {
  std::uint32_t function = 0;
  Weight self;          // With it as the innermost frame.
  Weight total;         // With it anywhere in the stack, however often.
  bool inlined = true;  // Wherever it was seen.
};

struct LineKey {
  std::uint32_t function = 0;
  SourceLine source;
  friend auto operator<=>(const LineKey&, const LineKey&) = default;
};

struct ThreadStack {
  std::uint32_t threads = 0;
  std::uint32_t path = 0;
  friend auto operator<=>(const ThreadStack&, const ThreadStack&) = default;
};

struct CounterProfile {
  std::string name;
  bool timed = false;      // Its samples stand for time off the CPU.
  bool by_period = false;  // Their periods vary.
  std::uint64_t unit = 1;  // As in Periods.
  Weight weight;
  Weight idle;                  // The part in which the CPU, or for waits a thread of the kernel, had nothing to do.
  bool idle_is_certain = true;  // Otherwise it may hold interrupts.
  bool idle_is_apart = false;   // It is in nothing below.
  std::vector<SelfRow> rows;
  std::vector<FunctionRow> functions;  // By total.
  std::vector<Weighed<LineKey>> lines;
  std::vector<Weighed<ThreadStack>> stacks;                 // In the order of their keys.
  std::vector<std::pair<ThreadStack, SampleTime>> moments;  // Only with a timeline, and in time order.

  // Those that are neither have only the call chain that the kernel recorded.
  Weight reach_entry;
  Weight cut;
  std::array<std::uint64_t, unwind_method_count> frames_by_method{};
  // Waits whose end was not seen, and which count only as far as is known.
  std::uint64_t waits_into_losses = 0;
  std::uint64_t waits_at_end = 0;

  // What the tables add up to.
  Weight listed() const {
    return idle_is_apart ? Weight{weight.amount - idle.amount, weight.samples - idle.samples} : weight;
  }
};

struct Profile {
  std::vector<Function> functions;
  // By Function::file_id: the recorded build ID or content. Empty for a file that has neither.
  std::map<std::uint32_t, Bytes> builds;
  std::vector<std::string> source_files;
  std::vector<ThreadGroup> threads;
  std::vector<std::optional<std::string>> processes;  // For each of those, its leader's name when it was last sampled.
  std::map<std::uint32_t, CutReason> cut_reasons;     // By the function that marks the cut.
  std::vector<std::vector<NamedFrame>> paths;         // The distinct stacks, outermost frame first.

  std::vector<CounterProfile> counters;  // Those with a chosen sample.
  Shortfalls shortfalls;
  std::vector<std::string> symbol_warnings;
  Summary recording;                               // Of all records, chosen or not.
  std::shared_ptr<const TimelineWindow> timeline;  // If it was asked for.

  std::string_view comm_of(std::uint32_t group) const {
    return threads[group].comm ? std::string_view{*threads[group].comm} : "[unknown]";
  }
  std::string_view process_of(std::uint32_t group) const {
    return processes[group] ? std::string_view{*processes[group]} : comm_of(group);
  }
};

// Whether `name` is the function's label, that without its parameters, or its short name. One for each function.
std::vector<bool> are_called(const std::vector<Function>& functions, std::string_view name);

// The samples of one counter that share their threads and their stack.
struct StackTally {
  std::uint32_t counter = 0;  // Index into Profile::counters.
  std::uint32_t threads = 0;
  std::uint32_t stack = 0;  // Index into NamedStacks::stacks.
  Weight weight;
  std::uint64_t waits_into_losses = 0;
  std::uint64_t waits_at_end = 0;
  std::vector<SampleTime> moments{};
};

// Fills in a profile that has its threads and the names of its counters, and drops the counters that stay empty.
// With `symbol`, only stacks that pass through such a function count. With `sets_idle_apart`, idle samples
// count only in their counter's sums, and the other samples of the idle task get threads of their own.
void fill_tables(Profile& profile, const NamedStacks& named, const std::vector<StackTally>& tallies,
                 const std::optional<std::string>& symbol, bool sets_idle_apart = false);

}  // namespace sonde
