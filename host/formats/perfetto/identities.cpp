#include "host/formats/perfetto/identities.hpp"

namespace sonde::perfetto {

static_assert(SharedAxis::most_inputs <= INT32_MAX / Identities::id_stride);

Identities::Identities(Trace& trace, const SharedAxis::Member& member, std::size_t number, const Machine& machine,
                       ExportNotes& notes)
    : trace_{trace},
      machine_{machine},
      notes_{notes},
      prefix_{trace.has_several_devices ? member.label + ":" : ""},
      id_base_{static_cast<std::int32_t>(number) * id_stride} {
  const auto online = std::min(member.input.device().cpus.value_or(0), Trace::most_cpus);
  for (std::uint32_t own = 0; own < online; ++own) cpu(own);
}

void Identities::apply(const Record& record) {
  const auto* forked = std::get_if<ThreadForked>(&record.body);
  if (forked == nullptr || !record.tid) return;
  threads_.erase(id(*record.tid));
  if (record.pid == record.tid) processes_[id(*record.tid)] = {id(forked->parent_pid)};
}

std::optional<std::uint32_t> Identities::cpu(std::uint64_t own) {
  if (const auto known = cpus_.find(own); known != cpus_.end()) return known->second;
  const auto number = trace_.has_several_devices ? trace_.cpus : own;
  if (own >= Trace::most_cpus * 64 || number >= Trace::most_cpus) return std::nullopt;
  ++trace_.cpus;
  return cpus_[own] = static_cast<std::uint32_t>(number);
}

std::int32_t Identities::id(std::int64_t own) const {
  return own > 0 && own < id_stride ? id_base_ + static_cast<std::int32_t>(own) : 0;
}

Identities::Thread Identities::introduce(const Task& task, std::uint64_t time_ns) {
  const auto tid = id(task.tid.value_or(0));
  if (tid == 0) return {};
  const auto known_pid = id(task.pid.value_or(0));
  const auto [known, is_new] = threads_.try_emplace(tid);
  const auto pid = known_pid != 0 ? known_pid : is_new ? tid : known->second.pid;
  if (!is_new && known->second.pid == pid && (!task.comm || known->second.name == *task.comm)) return {pid, tid};
  if (is_new && known_pid == 0) notes_.count("threads", "shown as processes of their own: theirs were not recorded");
  known->second = {pid, std::string{task.comm.value_or("")}};

  trace_.packets.write_at(time_ns, packet::process_tree, [&](Message& tree) {
    add_process(tree, pid, (pid == tid ? task : machine_.task_of(task.pid, task.pid)).comm.value_or(""));
    Message thread{tree, process_tree::threads};
    thread.add_int32(tree_thread::tid, tid);
    thread.add_int32(tree_thread::tgid, pid);
    if (task.comm) add_text(thread, tree_thread::name, *task.comm);
  });
  return {pid, tid};
}

void Identities::add_process(Message& tree, std::int32_t pid, std::string_view name) {
  Process& known = processes_[pid];
  if (known.name && (name.empty() || known.name == name)) return;
  known.name = name;
  Message process{tree, process_tree::processes};
  process.add_int32(tree_process::pid, pid);
  process.add_int32(tree_process::ppid, known.parent);
  const auto shown = prefix_ + std::string{name};
  add_text(process, tree_process::cmdline, shown);
  // Perfetto cuts a command line of one word at its first space.
  if (shown.find(' ') != std::string::npos) add_text(process, tree_process::cmdline, "");
}

}  // namespace sonde::perfetto
