#include "host/formats/perfetto/switches.hpp"

#include <algorithm>

namespace sonde::perfetto {

void SwitchChain::witness(std::uint32_t cpu_number, std::uint64_t time_ns, std::int32_t tid) {
  Cpu& cpu = cpus_[cpu_number];
  // sched_switch comes a little before the switch itself, so a few more events carry the old thread's ID.
  if (tid == cpu.leaving) return;
  cpu.leaving.reset();
  if (cpu.running && cpu.running->tid == tid) {
    cpu.seen_ns = std::max(cpu.seen_ns, time_ns);
    cpu.stranger.reset();
  } else if (!cpu.stranger || cpu.stranger->tid != tid) {
    cpu.stranger = {tid, time_ns};
  }
}

void SwitchChain::wake(std::uint64_t time_ns, std::int32_t tid) {
  if (tid != 0) threads_[tid].off_cpu_ns = time_ns;
}

bool SwitchChain::take_switch(std::uint32_t cpu_number, std::uint64_t time_ns, const Party& previous, Party next) {
  Cpu& cpu = cpus_[cpu_number];
  if (time_ns < cpu.switch_ns) return false;
  if (!cpu.running || cpu.running->tid != previous.tid) adopt(cpu_number, time_ns, previous);
  if (previous.tid != 0) threads_[previous.tid] = {std::nullopt, time_ns};
  take_off_its_cpu(next.tid, time_ns);
  if (next.tid != 0) threads_[next.tid].cpu = cpu_number;
  cpu = {std::move(next), true, time_ns, time_ns, previous.tid, std::nullopt};
  return true;
}

// Gives the CPU to a thread whose arrival was not seen, and which leaves at `time_ns`.
void SwitchChain::adopt(std::uint32_t cpu_number, std::uint64_t time_ns, const Party& party) {
  Cpu& cpu = cpus_[cpu_number];
  // A CPU's first switch may name any thread, unless Perfetto already has another state for that one.
  const auto thread = threads_.find(party.tid);
  if (!cpu.has_switched && thread == threads_.end()) return;
  is_filtered_ = is_filtered_ || cpu.running;
  cut(cpu_number, time_ns);
  take_off_its_cpu(party.tid, time_ns);
  auto from_ns = cpu.stranger && cpu.stranger->tid == party.tid ? cpu.stranger->first_ns : time_ns;
  // Strictly later, since two CPUs' events of one time have no order.
  if (thread != threads_.end()) from_ns = std::max(from_ns, thread->second.off_cpu_ns + 1);
  from_ns = std::clamp(from_ns, cpu.switch_ns, time_ns);
  write_(cpu_number, from_ns, stand_in(cpu_number, from_ns), party);
}

// The thread shows up at `time_ns`, so it has left any other CPU unseen.
void SwitchChain::take_off_its_cpu(std::int32_t tid, std::uint64_t time_ns) {
  const auto thread = threads_.find(tid);
  const auto cpu = thread != threads_.end() ? thread->second.cpu : std::nullopt;
  if (!cpu) return;
  is_filtered_ = true;
  cut(*cpu, time_ns);
}

void SwitchChain::lose(std::uint32_t cpu_number, std::optional<std::uint64_t> since_ns) {
  cut(cpu_number, since_ns.value_or(UINT64_MAX));
  cpus_[cpu_number].leaving.reset();
  cpus_[cpu_number].stranger.reset();
}

void SwitchChain::finish(std::optional<std::uint64_t> end_ns) {
  for (const auto& [number, cpu] : cpus_) {
    if (!cpu.running) continue;
    if (cpu.stranger || (is_filtered_ && cpu.running->tid != 0)) {
      cut(number, UINT64_MAX);
    } else if (end_ns) {
      end_slice(number, *end_ns);
    }
  }
}

// Ends a slice whose thread may have left unseen.
void SwitchChain::cut(std::uint32_t cpu_number, std::uint64_t latest_ns) {
  const Cpu& cpu = cpus_[cpu_number];
  if (!cpu.running) return;
  notes_.count("gaps", "among the switches, from a loss or a filter: that time goes to a thread named [not seen]");
  end_slice(cpu_number, std::min(cpu.seen_ns, latest_ns));
}

void SwitchChain::end_slice(std::uint32_t cpu_number, std::uint64_t time_ns) {
  Cpu& cpu = cpus_[cpu_number];
  if (!cpu.running) return;
  cpu.switch_ns = std::max(cpu.switch_ns, time_ns);
  write_(cpu_number, cpu.switch_ns, *cpu.running, stand_in(cpu_number, cpu.switch_ns));
  if (cpu.running->tid != 0) threads_[cpu.running->tid] = {std::nullopt, cpu.switch_ns};
  cpu.running.reset();
}

// One process, with a thread for each CPU. Their IDs are above any that a kernel gives.
SwitchChain::Party SwitchChain::stand_in(std::uint32_t cpu_number, std::uint64_t time_ns) {
  constexpr std::string_view name = "[not seen]";
  constexpr std::int32_t pid = Identities::id_stride - 1;
  ids_.introduce({pid, pid, name}, time_ns);
  return {ids_.introduce({pid, pid - 1 - static_cast<std::int32_t>(cpu_number), name}, time_ns).tid, std::string{name}};
}

}  // namespace sonde::perfetto
