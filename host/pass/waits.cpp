#include "host/pass/waits.hpp"

#include <algorithm>
#include <utility>

namespace sonde {
namespace {

void shorten(Wait& wait, std::uint64_t to_ns) {
  wait.to_ns = std::clamp(to_ns, wait.from_ns, wait.to_ns);
  wait.end = Wait::End::lost_data;
}

}  // namespace

bool may_hold_switches(const Loss& loss) {
  if (loss.cause == LossCause::throttled) return false;
  return may_hold(loss.source, StreamKind::samples) || may_hold(loss.source, StreamKind::resumes) ||
         may_hold(loss.source, StreamKind::tasks);
}

void WaitTracker::begin(std::int32_t tid, std::uint64_t time_ns, std::uint32_t tag) {
  open_[tid] = {tag, time_ns, UINT64_MAX, Wait::End::resumed};
}

// A thread that leaves twice came back at some unknown time in between.
void WaitTracker::on_sample(const Record& record, const Sample& sample) {
  if (sample.leaves_cpu) note_switch(record, Wait::End::lost_data);
}

void WaitTracker::on_resume(const Record& record, const ThreadResumed&) { note_switch(record, Wait::End::resumed); }

void WaitTracker::on_exit(const Record& record, const ThreadExited&) {
  if (!record.tid) return;
  close(*record.tid, record.time_ns, Wait::End::lost_data);
  exited_.insert(*record.tid);
}

void WaitTracker::on_fork(const Record& record, const ThreadForked& forked) {
  if (!record.tid || forked.synthesized) return;
  close(*record.tid, record.time_ns, Wait::End::lost_data);
  exited_.erase(*record.tid);
}

// A thread that execs takes over the ID of its leader.
void WaitTracker::on_name(const Record& record, const ThreadNamed& named) {
  if (record.tid && named.by_exec) exited_.erase(*record.tid);
}

void WaitTracker::on_loss(const Record& record, const Loss& loss) {
  if (may_hold_switches(loss)) lose(loss.since_ns.value_or(record.cpu ? last_switch_by_cpu_[*record.cpu] : 0));
}

// Only a switch shows that switches were still being recorded. A recording that is cut may lack some CPUs' last
// records, so its open waits get no time.
void WaitTracker::on_end(const ReadStatus& status) {
  if (status.packed) last_switch_ns_ = std::max(last_switch_ns_, status.packed->last_switch_ns);
  while (!open_.empty()) close(open_.begin()->first, status.complete ? last_switch_ns_ : 0, Wait::End::recording);
  for (const Held& held : std::exchange(held_, {})) on_wait_(held.wait);
}

void WaitTracker::note_switch(const Record& record, Wait::End end) {
  if (!record.tid) return;
  last_switch_ns_ = std::max(last_switch_ns_, record.time_ns);
  if (record.cpu) last_switch_by_cpu_[*record.cpu] = record.time_ns;
  close(*record.tid, record.time_ns, end);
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

}  // namespace sonde
