#pragma once

#include "host/pass/timeline/draft.hpp"

// The spans that lie inside each other: a CPU's interrupts, and a thread's markers.
namespace sonde {

class InterruptTracker {
 public:
  explicit InterruptTracker(TimelineDraft& draft) : rows_{draft.tables.interrupts} {}

  void enter(const Moment& moment, Timeline::Interrupt::Kind kind, std::int32_t number, Timeline::TextIndex name);
  void exit(const Moment& moment, Timeline::Interrupt::Kind kind, std::int32_t number);
  // The row of the innermost one.
  std::optional<std::uint32_t> current(std::uint32_t cpu) const;
  // Ends those whose exits will not be seen.
  void cut(std::uint32_t cpu, std::uint64_t time_ns, bool by_loss = false);
  void finish(std::uint64_t end_ns);

 private:
  static constexpr std::size_t deepest = 8;
  void cut_above(std::vector<std::uint32_t>& open, std::size_t depth, std::uint64_t time_ns, bool by_loss = false);

  std::vector<Timeline::Interrupt>& rows_;
  std::vector<std::vector<std::uint32_t>> open_by_cpu_;
};

class MarkerTracker {
 public:
  explicit MarkerTracker(TimelineDraft& draft) : draft_{draft} {}

  void write(const Moment& moment, std::string_view text);
  void cut(Timeline::ThreadIndex thread, std::uint64_t time_ns);
  void finish(std::uint64_t end_ns);

 private:
  bool add_level(const Moment& moment, std::string_view name_and_value);

  TimelineDraft& draft_;
  std::unordered_map<Timeline::ThreadIndex, std::vector<std::size_t>> open_by_thread_;
};

}  // namespace sonde
