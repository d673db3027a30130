#pragma once

#include <map>

#include "host/pass/timeline/timeline.hpp"

namespace sonde {

// Tells whether lost events may lie within a span of time.
class GapIndex {
 public:
  explicit GapIndex(const std::vector<Timeline::Gap>& gaps);

  bool on_any_cpu(std::uint64_t from_ns, std::uint64_t to_ns) const { return overlaps(all_, from_ns, to_ns); }
  bool on_cpu(std::uint32_t cpu, std::uint64_t from_ns, std::uint64_t to_ns) const;

 private:
  struct Reach {
    std::uint64_t from_ns = 0;
    std::uint64_t to_ns = 0;  // The latest end of this gap and of those before it.
  };
  static bool overlaps(const std::vector<Reach>& reaches, std::uint64_t from_ns, std::uint64_t to_ns);

  std::vector<Reach> all_;
  std::map<std::optional<std::uint32_t>, std::vector<Reach>> by_cpu_;
};

}  // namespace sonde
