#include "host/pass/timeline/scheduler.hpp"

#include <algorithm>

namespace sonde {

SchedulerTracker::Cpu& SchedulerTracker::cpu_at(std::uint32_t cpu) {
  if (cpu >= cpus_.size()) cpus_.resize(std::size_t{cpu} + 1);
  return cpus_[cpu];
}

SchedulerTracker::Thread& SchedulerTracker::thread_at(Timeline::ThreadIndex thread) {
  if (thread >= threads_.size()) threads_.resize(draft_.tables.threads.size());
  return threads_[thread];
}

void SchedulerTracker::witness(const Moment& moment) {
  Cpu& cpu = cpu_at(moment.cpu);
  // sched_switch comes a little before the switch itself, so a few more events carry the old thread's ID.
  if (!moment.thread || moment.thread == cpu.leaving) return;
  cpu.leaving.reset();
  if (cpu.slice && cpu.slice->thread == moment.thread) {
    end_span(*cpu.slice, moment.time_ns);
    cpu.stranger.reset();
  } else if (!cpu.stranger || cpu.stranger->thread != moment.thread) {
    cpu.has_history = cpu.has_history || cpu.stranger;
    cpu.stranger = {*moment.thread, moment.time_ns, moment.time_ns};
  } else {
    cpu.stranger->last_ns = moment.time_ns;
  }
}

void SchedulerTracker::switch_threads(const Moment& moment, Party previous, std::string_view end_state, Party next) {
  note_switch(moment.time_ns);
  Cpu& cpu = cpu_at(moment.cpu);
  if (!cpu.slice || cpu.slice->thread != previous.thread) adopt(moment.cpu, previous, moment.time_ns);
  const auto state = cpu.slice->end_state = draft_.text(end_state);
  end_slice(cpu, moment.time_ns);
  if (previous.thread != TimelineDraft::idle) leave(moment, previous, state);

  if (Thread& thread = thread_at(next.thread); thread.delay && !thread.cpu) {
    thread.delay->cpu = moment.cpu;
    if (!thread.delay_is_queued && thread.delay->moves.empty()) thread.delay->queued_cpu = moment.cpu;
    end_delay(thread, moment.time_ns);
  }
  begin_slice(moment.cpu, next, moment.time_ns);
  cpu.leaving = previous.thread;
  cpu.losses_at_switch = cpu.losses + losses_anywhere_;
}

// Gives the CPU to a thread whose arrival was not seen.
void SchedulerTracker::adopt(std::uint32_t cpu_number, Party party, std::uint64_t time_ns) {
  Cpu& cpu = cpus_[cpu_number];
  const bool follows_loss = lost_since_switch(cpu);
  if (cpu.slice && !follows_loss) ++draft_.tables.missing_switches;
  cut_slice(cpu);

  Thread& thread = thread_at(party.thread);
  if (thread.cpu) cut_slice(cpus_[*thread.cpu]);
  const bool was_seen = cpu.stranger && cpu.stranger->thread == party.thread;
  auto from_ns = was_seen ? cpu.stranger->first_ns : time_ns;
  if (thread.known_until_ns) {
    from_ns = std::clamp(*thread.known_until_ns, std::min(from_ns, time_ns), time_ns);
  } else if (!cpu.has_history && !follows_loss && (was_seen || !cpu.stranger)) {
    cpu.edges.first_ns = from_ns;
    from_ns = std::min(from_ns, *first_switch_ns_);  // Any switch since then would have been recorded.
  }
  // A wake-up since its arrival found it running.
  if (thread.delay && thread.delay->from_ns >= from_ns) thread.delay.reset();
  begin_slice(cpu_number, party, from_ns);
  cpu.slice->is_open = true;
}

void SchedulerTracker::begin_slice(std::uint32_t cpu_number, Party party, std::uint64_t time_ns) {
  if (party.thread != TimelineDraft::idle) {
    Thread& thread = thread_at(party.thread);
    if (thread.cpu) cut_slice(cpus_[*thread.cpu]);
    abandon_delay(thread);
    thread.cpu = cpu_number;
    thread.priority = party.priority;
    thread.sleep_state = 0;
  }
  Cpu& cpu = cpus_[cpu_number];
  cpu.slice = Timeline::Slice{{time_ns, time_ns}, cpu_number, party.thread, party.priority};
  cpu.stranger.reset();
  cpu.has_history = true;
}

// Ends a slice whose thread has left unseen.
void SchedulerTracker::cut_slice(Cpu& cpu) {
  if (!cpu.slice) return;
  cpu.slice->is_open = true;
  cpu.slice->crosses_loss = lost_since_switch(cpu);
  end_slice(cpu, cpu.slice->to_ns);
}

void SchedulerTracker::end_slice(Cpu& cpu, std::uint64_t time_ns) {
  end_span(*cpu.slice, time_ns);
  if (cpu.slice->thread != TimelineDraft::idle) {
    Thread& thread = thread_at(cpu.slice->thread);
    thread.cpu.reset();
    thread.known_until_ns = time_ns;
  }
  draft_.tables.slices.push_back(*cpu.slice);
  cpu.slice.reset();
}

void SchedulerTracker::leave(const Moment& moment, Party party, Timeline::TextIndex state) {
  const std::string_view end_state = draft_.tables.texts[state];
  Thread& thread = thread_at(party.thread);
  thread.losses_when_seen = all_losses_;
  if (end_state.starts_with('R')) {
    Timeline::Delay& delay = thread.delay.emplace();
    delay.thread = party.thread;
    delay.priority = party.priority;
    delay.queued_cpu = moment.cpu;
    thread.delay_is_sure = true;
    thread.delay_is_queued = true;
  } else if (is_last_state(end_state)) {
    thread.delay.reset();
    draft_.note_death(party.thread);
  } else {
    thread.sleep_state = state;
  }
  // Another CPU may have begun to wake the thread while it was still on its way to sleep.
  if (thread.delay) thread.delay->from_ns = moment.time_ns;
}

void SchedulerTracker::wake(const Moment& moment, const WakeUp& wake_up) {
  if (wake_up.woken.thread == TimelineDraft::idle) return;
  Thread& thread = thread_at(wake_up.woken.thread);
  const bool is_queued = wake_up.is_queued;
  if (thread.cpu && is_queued) {
    thread.delay.reset();  // It never slept.
    return;
  }
  if (thread.delay && !thread.delay->is_wake_up) return;  // It was preempted on its way to sleep.
  if (thread.delay && is_queued && !thread.delay_is_queued) {
    thread.delay->queued_cpu = wake_up.cpu;
    thread.delay->moves.clear();
    thread.delay_is_queued = true;
    thread.delay_is_sure = true;
    return;
  }
  abandon_delay(thread);
  Timeline::Delay& delay = thread.delay.emplace();
  delay.from_ns = moment.time_ns;
  delay.thread = wake_up.woken.thread;
  delay.is_wake_up = true;
  delay.waker = moment.thread;
  delay.waker_cpu = moment.cpu;
  delay.waker_interrupt = wake_up.interrupt;
  delay.woken_by_interrupt = wake_up.by_interrupt || wake_up.interrupt;
  delay.priority = wake_up.woken.priority;
  delay.queued_cpu = wake_up.cpu;
  thread.delay_is_queued = is_queued;
  thread.delay_is_sure = !thread.cpu;
  thread.losses_when_seen = all_losses_;
  if (is_queued) thread.known_until_ns = moment.time_ns;
}

void SchedulerTracker::migrate(std::uint64_t time_ns, Timeline::ThreadIndex thread, std::uint32_t cpu) {
  if (auto& delay = thread_at(thread).delay) delay->moves.push_back({time_ns, cpu});
}

// Ends a delay whose thread has run unseen, at any time since its start.
void SchedulerTracker::abandon_delay(Thread& thread) {
  if (thread.delay && thread.delay_is_sure) {
    thread.delay->is_open = true;
    end_delay(thread, thread.delay->from_ns);
  }
  thread.delay.reset();
}

void SchedulerTracker::end_delay(Thread& thread, std::uint64_t time_ns) {
  end_span(*thread.delay, time_ns);
  draft_.tables.delays.push_back(*thread.delay);
  thread.delay.reset();
}

void SchedulerTracker::lose(std::optional<std::uint32_t> cpu) {
  ++all_losses_;
  if (!cpu) {
    ++losses_anywhere_;
    return;
  }
  ++cpu_at(*cpu).losses;
  cpus_[*cpu].leaving.reset();
}

std::vector<PackFacts::Thread> SchedulerTracker::threads_now() const {
  using Status = PackFacts::Thread::Status;
  std::vector<PackFacts::Thread> now;
  const Timeline& tables = draft_.tables;
  const auto add = [&](Party party, Status status, std::uint32_t cpu, Timeline::TextIndex state = 0) {
    const Timeline::Thread& row = tables.threads[party.thread];
    now.push_back({row.tid, row.name, party.priority, status, cpu, tables.texts[state]});
  };
  for (const Cpu& cpu : cpus_) {
    if (!cpu.slice || cpu.stranger || lost_since_switch(cpu)) continue;
    add({cpu.slice->thread, cpu.slice->priority}, Status::running, cpu.slice->cpu);
  }
  for (Timeline::ThreadIndex index = 1; index < threads_.size(); ++index) {
    const Thread& thread = threads_[index];
    if (thread.cpu || thread.losses_when_seen != all_losses_) continue;
    if (const auto& delay = thread.delay) {
      add({index, delay->priority}, delay->is_wake_up ? Status::woken : Status::preempted,
          delay->moves.empty() ? delay->queued_cpu : delay->moves.back().cpu);
    } else if (thread.sleep_state != 0) {
      add({index, thread.priority}, Status::asleep, 0, thread.sleep_state);
    }
  }
  return now;
}

void SchedulerTracker::resume(std::uint64_t time_ns, const PackFacts::Thread& was) {
  using Status = PackFacts::Thread::Status;
  const Party party{draft_.living_thread(was.tid, was.name), was.priority};
  Cpu& cpu = cpu_at(was.cpu);
  if (was.status == Status::running) {
    cut_slice(cpu);
    begin_slice(was.cpu, party, time_ns);
    cpu.slice->is_open = true;
    cpu.losses_at_switch = cpu.losses + losses_anywhere_;
    return;
  }
  if (party.thread == TimelineDraft::idle) return;
  Thread& thread = thread_at(party.thread);
  thread.priority = was.priority;
  thread.known_until_ns = time_ns;
  thread.losses_when_seen = all_losses_;
  if (was.status == Status::asleep) {
    thread.sleep_state = draft_.text(was.sleep_state);
    draft_.tables.first_sleeps.push_back({time_ns, party.thread, was.priority, thread.sleep_state});
    return;
  }
  Timeline::Delay& delay = thread.delay.emplace();
  delay.from_ns = time_ns;
  delay.is_open = true;
  delay.thread = party.thread;
  delay.is_wake_up = was.status == Status::woken;
  delay.priority = was.priority;
  delay.queued_cpu = was.cpu;
  thread.delay_is_sure = true;
  thread.delay_is_queued = !delay.is_wake_up;  // sched_wakeup may yet follow a sched_waking.
}

std::vector<EdgeSightings> SchedulerTracker::finish(std::uint64_t end_ns) {
  if (!first_switch_ns_) {
    draft_.tables.delays.clear();
    return {};
  }
  for (std::uint32_t number = 0; number < cpus_.size(); ++number) {
    if (const auto stranger = cpus_[number].stranger; stranger && !thread_at(stranger->thread).cpu) {
      adopt(number, {stranger->thread, thread_at(stranger->thread).priority}, end_ns);
      end_span(*cpus_[number].slice, stranger->last_ns);
    }
  }
  for (Thread& thread : threads_) {
    if (!thread.delay || !thread.delay_is_sure) continue;
    thread.delay->is_open = true;
    end_delay(thread, end_ns);
  }
  std::vector<EdgeSightings> edges;
  for (Cpu& cpu : cpus_) {
    edges.push_back(cpu.edges);
    if (!cpu.slice) continue;
    edges.back().last_ns = cpu.slice->to_ns;
    cpu.slice->is_open = true;
    end_slice(cpu, cpu.stranger ? cpu.slice->to_ns : end_ns);
  }
  return edges;
}

}  // namespace sonde
