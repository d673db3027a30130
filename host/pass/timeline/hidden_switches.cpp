#include <algorithm>
#include <set>

#include "host/pass/cut_down.hpp"
#include "host/pass/timeline/scheduler.hpp"

// A recording of some threads only, or one that hides its recorder, lacks switches that no loss explains.
namespace sonde {
namespace {

using SlicesByCpu = std::vector<std::vector<Timeline::Slice*>>;

constexpr std::uint64_t least_for_a_filter = 3;  // One switch is also missing where a thread's exec changes its ID.

bool is_recorder(const Timeline::Thread& thread) { return thread.name.starts_with("sonded"); }

// An export does not say whether its recording hid the recorder, but that leaves a trace: a switch from one of its
// threads to another is missing. A list of threads, which never has the recorder, may do the same.
bool misses_recorder_switches(const Timeline& timeline, const SlicesByCpu& cpus) {
  const GapIndex gaps{timeline.gaps};
  const auto is_missing = [&](const Timeline::Slice* before, const Timeline::Slice* after) {
    return before->end_state == 0 && is_recorder(timeline.threads[before->thread]) &&
           is_recorder(timeline.threads[after->thread]) && !gaps.on_cpu(before->cpu, before->from_ns, after->to_ns);
  };
  return std::ranges::any_of(
      cpus, [&](const auto& slices) { return std::ranges::adjacent_find(slices, is_missing) != slices.end(); });
}

// Some recordings lack sonded's own threads, and those of the server that carried its stream. They do not say which
// server that was.
void mark_recorder_threads(std::vector<Timeline::Thread>& threads) {
  const auto is_carrier = [](const Timeline::Thread& thread) {
    return thread.name.starts_with("sshd") || thread.name.starts_with("dropbear") || thread.name == "adbd";
  };
  if (std::ranges::none_of(threads, is_recorder)) return;
  std::set<std::int32_t> carriers;
  for (const auto& thread : threads) {
    if (is_carrier(thread)) carriers.insert(thread.tid);
  }
  for (auto& thread : threads) {
    const bool is_left_out = is_recorder(thread) || is_carrier(thread) || carriers.contains(thread.pid.value_or(-1));
    thread.partly_seen = thread.tid != 0 && is_left_out;
  }
}

// With a list of threads, the kernel records a switch only if one of its two threads is listed
// (kernel/trace/trace_events.c). So a thread is listed if it is seen to switch with one that is not, as idle and the
// recorder never are. So is the child of a listed thread, unless a missing switch shows that forks are not followed.
void mark_unlisted_threads(Timeline& timeline, const SlicesByCpu& cpus) {
  const GapIndex gaps{timeline.gaps};
  const auto for_each_pair = [&](const auto& visit) {
    for (const auto& slices : cpus) {
      for (std::size_t i = 1; i < slices.size(); ++i) {
        const auto& before = *slices[i - 1];
        const auto& after = *slices[i];
        if (before.crosses_loss || gaps.on_cpu(before.cpu, before.from_ns, after.to_ns)) continue;
        visit(before.thread, after.thread, before.end_state != 0);
        visit(after.thread, before.thread, before.end_state != 0);
      }
    }
  };
  auto& threads = timeline.threads;
  std::vector<std::uint64_t> missing(threads.size());
  std::vector<bool> listed(threads.size());
  for_each_pair([&](auto thread, auto other, bool is_seen) {
    if (!is_seen) ++missing[thread];
    if (is_seen && other == 0) listed[thread] = true;
  });
  std::uint64_t missing_in_all = 0;
  for (std::size_t thread = 1; thread < threads.size(); ++thread) {
    if (!threads[thread].partly_seen && !listed[thread]) missing_in_all += missing[thread];
  }
  timeline.is_filtered = missing_in_all >= least_for_a_filter;
  if (!timeline.is_filtered) return;
  for (auto& thread : threads) thread.partly_seen |= is_recorder(thread);
  for_each_pair([&](auto thread, auto other, bool is_seen) {
    const bool other_is_left_out = missing[other] != 0 || (threads[other].partly_seen && !listed[other]);
    if (is_seen && missing[thread] == 0 && other_is_left_out) listed[thread] = true;
  });
  for (std::size_t thread = 1; thread < threads.size(); ++thread) {
    const auto parent = threads[thread].parent;
    if (parent != 0 && listed[parent] && !threads[parent].partly_seen && missing[thread] == 0) listed[thread] = true;
    threads[thread].partly_seen |= !listed[thread];
  }
}

// From then to the end, every switch is seen and none is to idle.
std::uint64_t busy_since_ns(const std::vector<Timeline::Slice*>& slices) {
  auto since_ns = UINT64_MAX;
  for (std::size_t i = 0; i < slices.size(); ++i) {
    if (i == 0 || slices[i - 1]->end_state == 0) since_ns = slices[i]->from_ns;
    if (slices[i]->thread == 0) since_ns = slices[i]->to_ns;
  }
  return since_ns;
}

void cut_doubtful_delays(Timeline& timeline, const SlicesByCpu& cpus) {
  std::vector<std::uint64_t> busy_ns(cpus.size());
  std::ranges::transform(cpus, busy_ns.begin(), busy_since_ns);
  const auto is_believed = [&](const Timeline::Delay& delay) {
    if (timeline.threads[delay.thread].partly_seen) return false;
    if (!delay.is_open || delay.cpu || delay.crosses_loss) return true;
    if (timeline.lacks_other_threads) return true;
    if (delay.moves.empty()) return busy_ns[delay.queued_cpu] <= delay.from_ns;
    return busy_ns[delay.moves.back().cpu] <= delay.moves.back().time_ns;
  };
  for (auto& delay : timeline.delays) {
    if (is_believed(delay)) continue;
    delay.to_ns = delay.from_ns;
    delay.is_open = true;
    delay.crosses_loss = false;
    delay.cpu.reset();
    delay.moves.clear();
  }
}

void cut_edge_slices(const Timeline& timeline, const std::vector<Timeline::Slice*>& slices, EdgeSightings seen) {
  if (slices.empty()) return;
  if (auto& first = *slices.front(); timeline.threads[first.thread].partly_seen) {
    first.from_ns = std::clamp(seen.first_ns, first.from_ns, first.to_ns);
  }
  if (auto& last = *slices.back(); timeline.threads[last.thread].partly_seen) {
    last.to_ns = std::clamp(seen.last_ns, last.from_ns, last.to_ns);
  }
}

// A part of a recording has too few missing switches to judge by, so `pack` judged by the original.
void mark_as_in_original(Timeline& timeline, const PackFacts& facts) {
  const std::set<std::int32_t> partly_seen{facts.partly_seen.begin(), facts.partly_seen.end()};
  for (auto& thread : timeline.threads) thread.partly_seen = thread.tid != 0 && partly_seen.contains(thread.tid);
  timeline.is_filtered = facts.is_filtered;
}

void keep_own_threads(Timeline& timeline, const ReadStatus& status) {
  auto& threads = timeline.threads;
  const auto is_another = [&](Timeline::ThreadIndex thread) {
    return !has_all_of(status, {threads[thread].pid, threads[thread].tid, std::nullopt});
  };
  std::erase_if(timeline.slices, [&](const auto& slice) { return is_another(slice.thread); });
  std::erase_if(timeline.delays, [&](const auto& delay) { return is_another(delay.thread); });
  std::erase_if(timeline.levels, [](const auto& level) { return level.kind != Timeline::Level::Kind::marker; });
  for (Timeline::ThreadIndex thread = 1; thread < threads.size(); ++thread) {
    threads[thread].partly_seen |= is_another(thread);
  }
  timeline.is_filtered = timeline.lacks_other_threads = true;
  timeline.missing_switches = 0;
}

}  // namespace

void allow_for_hidden_switches(Timeline& timeline, const std::vector<EdgeSightings>& edges, const Input& input) {
  const ReadStatus& status = input.status();
  const bool was_judged = status.packed && status.packed->last_event_ns;
  if (was_judged) mark_as_in_original(timeline, *status.packed);
  if (has_only_some_threads(status)) keep_own_threads(timeline, status);
  SlicesByCpu cpus(timeline.cpus);
  for (auto& slice : timeline.slices) cpus[slice.cpu].push_back(&slice);
  if (!was_judged && !timeline.lacks_other_threads) {
    if (input.device().hides_recorder || misses_recorder_switches(timeline, cpus)) {
      mark_recorder_threads(timeline.threads);
    }
    mark_unlisted_threads(timeline, cpus);
  }
  cut_doubtful_delays(timeline, cpus);
  for (std::size_t cpu = 0; cpu < edges.size(); ++cpu) cut_edge_slices(timeline, cpus[cpu], edges[cpu]);
}

}  // namespace sonde
