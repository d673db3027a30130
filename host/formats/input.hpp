#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "host/decode/ftrace/event_catalog.hpp"
#include "host/formats/pack_facts.hpp"
#include "host/model/device.hpp"
#include "host/model/kernel_symbols.hpp"
#include "host/model/record.hpp"

namespace sonde {

// Why a flight recorder kept this piece of time.
struct SnapshotFacts {
  std::string cause;  // Text from the device.
  std::uint64_t cause_ns = 0;
  std::uint64_t from_ns = 0;
  std::uint64_t until_ns = 0;
  std::uint64_t skipped_before = 0;  // Triggers that got no snapshot of their own.
  std::uint64_t skipped_during = 0;
};

// How whole the input was. Final once the last record has been read.
struct ReadStatus {
  // The first reason stays.
  void mark_cut(std::string_view reason) {
    if (std::exchange(complete, false)) cut_reason = reason;
  }

  bool complete = false;
  std::string cut_reason;            // Why it is not complete: "it ends inside a frame".
  std::vector<std::string> notices;  // What the recorder wanted its user to know. Text from the device.
  // What was passed over or out of order, by a plural phrase: {"frames of unknown type", 3}.
  std::map<std::string, std::uint64_t> irregular;
  bool damaged = false;  // It has its end, but not all of its middle.
  std::optional<SnapshotFacts> snapshot{};
  std::optional<PackFacts> packed{};  // There from the start.
};

// The kernel's own limit, and so that of what a file may claim.
constexpr std::uint32_t most_kernel_cpus = 8192;

// Both ends are included.
struct TimeRange {
  bool overlaps(std::uint64_t from_ns, std::uint64_t to_ns) const { return to_ns >= first_ns && from_ns <= last_ns; }

  std::uint64_t first_ns = 0;
  std::uint64_t last_ns = UINT64_MAX;
};

// Which events and samples the caller will look at. An input may leave the others out, where that saves it work. It
// gives every loss that overlaps the time, and every record that names and maps in that time depend on.
struct Need {
  TimeRange time{};
  bool only_counts = false;  // None at all, as long as skipped() counts them.
};

// The events and samples that an input has left out.
struct Skipped {
  void cover(std::uint64_t from_ns, std::uint64_t to_ns) {
    first_ns = std::min(first_ns, from_ns);
    last_ns = std::max(last_ns, to_ns);
  }
  bool any() const { return events != 0 || !samples_by_counter.empty(); }

  std::uint64_t events = 0;
  std::map<std::uint32_t, std::uint64_t> samples_by_counter;
  std::uint64_t first_ns = UINT64_MAX;
  std::uint64_t last_ns = 0;
};

// A recording of any kind, as records in time order. Damage costs only itself and shows in status().
class Input {
 public:
  virtual ~Input() = default;

  // Null at the end. The record lasts until the next call.
  virtual const Record* next() = 0;

  // Holds for what is read from then on.
  void need_only(const Need& need) { need_ = need; }
  // Once it has given an event, an input calls this before each change to its catalog or its kernel symbols.
  void call_before_change(std::function<void()> call) { before_change_ = std::move(call); }
  // Before the first record.
  void watch_kernel_symbols(KernelSymbols::Watcher watcher) { kernel_symbols_.watch(std::move(watcher)); }

  // "sonde", "trace.dat" or "perf.data". For a packed recording, what it was made from.
  virtual std::string_view format_name() const = 0;

  // What clock_log() will be at the end. Throws if that cannot be told ahead.
  virtual ClockLog whole_clock_log() { return {}; }

  // These hold what is needed for the records read so far.
  const Device& device() const { return device_; }
  const KernelSymbols& kernel_symbols() const { return kernel_symbols_; }
  EventCatalog* catalog() { return catalog_.get(); }  // Null if the input has no event formats.
  // Null if there is none for this event.
  const EventFormat* format_of(ByteView payload) const { return catalog_ ? catalog_->format_of(payload) : nullptr; }
  const ReadStatus& status() const { return status_; }
  const Skipped& skipped() const { return skipped_; }
  const ClockLog& clock_log() const { return clock_log_; }

 protected:
  void announce_change() const {
    if (before_change_) before_change_();
  }

  Need need_;
  Skipped skipped_;
  Device device_;
  KernelSymbols kernel_symbols_;
  std::unique_ptr<EventCatalog> catalog_;
  ReadStatus status_;
  ClockLog clock_log_;

 private:
  std::function<void()> before_change_;
};

// Whether trace events may be among what was lost. A perf.data holds them as samples.
inline bool hides_events(const Input& input, const Loss& loss) {
  if (loss.source == StreamKind::events || loss.source == StreamKind::frames) return true;
  if (loss.source != StreamKind::samples && loss.source != StreamKind::records) return false;
  return input.format_name() == "perf.data" && loss.cause != LossCause::throttled;
}

// Tells a counter's tracepoints from each buffer's events. A sample that was packed without its stack, as another
// thread's, is an event with this as its buffer.
inline std::uint32_t tracepoint_source(const Sample& sample) { return std::uint32_t{1} << 31 | sample.counter; }

// What is missing after the last record of a cut input, for which it gives no record itself.
inline std::optional<Loss> loss_at_cut(const Input& input) {
  if (input.status().complete || input.status().damaged) return std::nullopt;
  return Loss{StreamKind::frames, LossCause::damage, std::nullopt, std::nullopt};
}

}  // namespace sonde
