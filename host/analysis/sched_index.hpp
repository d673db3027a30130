#pragma once

#include "host/pass/timeline/gap_index.hpp"

namespace sonde {

// A timeline by CPU.
class ScheduleIndex {
 public:
  struct Cpu {
    std::vector<std::uint32_t> slices;  // Rows, in order.
    std::vector<std::uint32_t> interrupts;
  };

  explicit ScheduleIndex(const Timeline& timeline);

  GapIndex gaps;
  std::vector<Cpu> cpus;
  std::vector<std::optional<std::uint32_t>> interrupted;  // For each interrupt, the row of the one around it.

 private:
  void nest_interrupts(const Timeline& timeline);
};

// The length of the part of a span that lies between two times.
inline std::uint64_t overlap_of(const Timeline::Span& span, std::uint64_t from_ns, std::uint64_t to_ns) {
  const auto start_ns = std::max(span.from_ns, from_ns);
  return std::max(std::min(span.to_ns, to_ns), start_ns) - start_ns;
}

}  // namespace sonde
