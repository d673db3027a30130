#include "host/analysis/waits.hpp"

#include <algorithm>
#include <utility>

namespace sonde {
namespace {

bool may_hold_switches(const Loss& loss) {
  if (loss.cause == LossCause::throttled) return false;
  return loss.source == StreamKind::samples || loss.source == StreamKind::resumes || loss.source == StreamKind::tasks ||
         loss.source == StreamKind::records || loss.source == StreamKind::frames;
}

void shorten(Wait& wait, std::uint64_t to_ns) {
  wait.to_ns = std::clamp(to_ns, wait.from_ns, wait.to_ns);
  wait.end = Wait::End::lost_data;
}

}  // namespace

void WaitTracker::apply(const Record& record) {
  if (const auto* loss = std::get_if<Loss>(&record.body)) {
    if (may_hold_switches(*loss)) lose(loss->since_ns.value_or(record.cpu ? last_switch_by_cpu_[*record.cpu] : 0));
    return;
  }
  if (!record.tid) return;
  const auto* sample = std::get_if<Sample>(&record.body);
  const bool resumes = std::holds_alternative<ThreadResumed>(record.body);
  if (resumes || (sample != nullptr && sample->leaves_cpu)) {
    last_switch_ns_ = std::max(last_switch_ns_, record.time_ns);
    if (record.cpu) last_switch_by_cpu_[*record.cpu] = record.time_ns;
    // A thread that leaves twice came back at some unknown time in between.
    close(*record.tid, record.time_ns, resumes ? Wait::End::resumed : Wait::End::lost_data);
  } else if (std::holds_alternative<ThreadExited>(record.body)) {
    close(*record.tid, record.time_ns, Wait::End::lost_data);
    exited_.insert(*record.tid);
  } else if (const auto* forked = std::get_if<ThreadForked>(&record.body); forked != nullptr && !forked->synthesized) {
    close(*record.tid, record.time_ns, Wait::End::lost_data);
    exited_.erase(*record.tid);
  } else if (const auto* named = std::get_if<ThreadNamed>(&record.body); named != nullptr && named->by_exec) {
    exited_.erase(*record.tid);  // A thread that execs takes over the ID of its leader.
  }
}

void WaitTracker::begin(std::int32_t tid, std::uint64_t time_ns, std::uint32_t tag) {
  open_[tid] = {tag, time_ns, UINT64_MAX, Wait::End::resumed};
}

void WaitTracker::close(std::int32_t tid, std::uint64_t now_ns, Wait::End end) {
  const auto node = open_.extract(tid);
  if (node.empty() || (end != Wait::End::resumed && exited_.contains(tid))) return;
  Wait wait = node.mapped();
  wait.to_ns = end == Wait::End::lost_data ? wait.from_ns : std::max(now_ns, wait.from_ns);
  wait.end = end;
  held_.push_back({wait, now_ns});
  if (held_.size() > most_held_waits) {
    on_wait_(held_.front().wait);
    held_.pop_front();
  }
}

// The lost records may have been any thread's return and next switch, whichever CPU it was last seen on.
void WaitTracker::lose(std::uint64_t since_ns) {
  for (; !held_.empty() && held_.back().closed_ns > since_ns; held_.pop_back()) {
    shorten(held_.back().wait, since_ns);
    on_wait_(held_.back().wait);
  }
  for (auto& [tid, wait] : std::exchange(open_, {})) {
    shorten(wait, since_ns);
    if (!exited_.contains(tid)) on_wait_(wait);
  }
}

void WaitTracker::finish(bool recording_is_complete) {
  // Only a switch shows that switches were still being recorded.
  while (!open_.empty()) close(open_.begin()->first, recording_is_complete ? last_switch_ns_ : 0, Wait::End::recording);
  for (const Held& held : std::exchange(held_, {})) on_wait_(held.wait);
}

}  // namespace sonde
