#include "host/pass/timeline/timeline.hpp"

#include <algorithm>
#include <array>

namespace sonde {

std::string_view name_of(Timeline::Interrupt::Kind kind) {
  constexpr std::array<std::string_view, 3> names{"irq", "softirq", "ipi"};
  return names.at(static_cast<std::size_t>(kind));
}

GapIndex::GapIndex(const std::vector<Timeline::Gap>& gaps) {
  for (const auto& gap : gaps) {
    if (!gap.hides_events) continue;
    for (auto* reaches : {&all_, &by_cpu_[gap.cpu]}) {
      reaches->push_back({gap.from_ns, std::max(gap.to_ns, reaches->empty() ? 0 : reaches->back().to_ns)});
    }
  }
}

bool GapIndex::on_cpu(std::uint32_t cpu, std::uint64_t from_ns, std::uint64_t to_ns) const {
  const auto in = [&](std::optional<std::uint32_t> key) {
    const auto found = by_cpu_.find(key);
    return found != by_cpu_.end() && overlaps(found->second, from_ns, to_ns);
  };
  return in(cpu) || in(std::nullopt);
}

// A gap often runs from one kept event to the next, so a span that only touches it is whole.
bool GapIndex::overlaps(const std::vector<Reach>& reaches, std::uint64_t from_ns, std::uint64_t to_ns) {
  const auto later = std::ranges::lower_bound(reaches, to_ns, {}, &Reach::from_ns);
  return later != reaches.begin() && std::prev(later)->to_ns > from_ns;
}

}  // namespace sonde
