#pragma once

#include "host/timeline/gap_index.hpp"

namespace sonde {

// A timeline by CPU, and how far it can be believed.
class ScheduleIndex {
 public:
  struct Cpu {
    std::vector<std::uint32_t> slices;  // Rows, in order.
    std::vector<std::uint32_t> interrupts;
    std::uint64_t busy_since_ns = 0;  // From then to the end, every switch is seen and none is to idle.
  };

  // `by_sonded` says that the recorder left its own threads out.
  ScheduleIndex(const Timeline& timeline, bool by_sonded);

  // False for a delay that may have ended earlier, at a switch that a filter hid.
  bool is_credible(const Timeline::Delay& delay) const;

  GapIndex gaps;
  std::vector<Cpu> cpus;
  std::vector<std::optional<std::uint32_t>> interrupted;  // For each interrupt, the row of the one around it.
  std::vector<bool> partly_seen;                          // By thread.
  bool is_filtered = false;

 private:
  void nest_interrupts(const Timeline& timeline);
  void judge_threads(const Timeline& timeline, bool by_sonded);
};

// The length of the part of a span that lies between two times.
inline std::uint64_t overlap_of(const Timeline::Span& span, std::uint64_t from_ns, std::uint64_t to_ns) {
  const auto start_ns = std::max(span.from_ns, from_ns);
  return std::max(std::min(span.to_ns, to_ns), start_ns) - start_ns;
}

}  // namespace sonde
