#include <algorithm>

#include "host/analysis/contention.hpp"

namespace sonde {
namespace {

struct OffsetUse {
  std::set<AccessingThread> threads;
  std::uint64_t contended = 0;
  bool written = false;
};

Sharing::Verdict sharing_verdict(const Sharing& sharing) {
  using enum Sharing::Verdict;
  const auto loads = sharing.true_loads + sharing.false_loads;
  if (loads == 0) return none;
  if (sharing.threads < 2) return unknown;
  // Sampling may catch only one of an offset's users, so a side needs more than a tenth to count.
  if (sharing.false_loads <= loads / 10) return true_sharing;
  return sharing.true_loads <= loads / 10 ? false_sharing : mixed;
}

}  // namespace

Sharing judge_sharing(const std::vector<LineDetail>& details) {
  Sharing sharing;
  std::map<std::uint32_t, OffsetUse> uses;
  std::set<AccessingThread> threads;
  for (const LineDetail& detail : details) {
    OffsetUse& use = uses[detail.offset];
    use.threads.insert(detail.thread);
    threads.insert(detail.thread);
    use.contended += detail.counts.contended;
    // A locked load is the first half of an atomic update.
    if (detail.counts[AccessCount::stores] != 0 || detail.counts[AccessCount::locked] != 0) {
      use.written = sharing.writes_seen = true;
    }
  }
  sharing.threads = threads.size();

  const std::pair<const std::uint32_t, OffsetUse>* before = nullptr;
  for (const auto& entry : uses) {
    const auto& [offset, use] = entry;
    const bool is_common = use.threads.size() > 1;
    const bool is_true = is_common && (use.written || !sharing.writes_seen);
    (is_true ? sharing.true_loads : sharing.false_loads) += use.contended;
    (is_true ? sharing.true_offsets : is_common ? sharing.read_offsets : sharing.own_offsets).push_back(offset);
    if (use.written) sharing.written_offsets.push_back(offset);
    if (before != nullptr && before->second.threads != use.threads) {
      sharing.least_gap = std::min(sharing.least_gap.value_or(UINT32_MAX), offset - before->first);
    }
    before = &entry;
  }
  sharing.verdict = sharing_verdict(sharing);
  return sharing;
}

}  // namespace sonde
