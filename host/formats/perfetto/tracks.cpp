#include "host/formats/perfetto/tracks.hpp"

#include "host/output/event_text.hpp"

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

void Identities::fork(const Record& record, const ThreadForked& forked) {
  if (!record.tid) return;
  threads_.erase(id(*record.tid));
  if (record.pid == record.tid) processes_[id(*record.tid)] = {id(forked.parent_pid)};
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

using track_event::Type;

std::uint64_t Tracks::new_track(std::string_view what) {
  trace_.packets.write(PacketFile::plain_sequence, [&](Message& message) {
    Message track{message, packet::track_descriptor};
    track.add_uint64(track_descriptor::uuid, ++trace_.tracks);
    add_text(track, track_descriptor::name, std::string{what}.append(" ").append(label_));
  });
  return trace_.tracks;
}

void Tracks::add_event(std::uint64_t time_ns, std::uint64_t track, Type type, std::string_view name) {
  trace_.packets.write_at(time_ns, packet::track_event, [&](Message& event) {
    event.add_enum(track_event::type, static_cast<std::int32_t>(type));
    event.add_uint64(track_event::track_uuid, track);
    if (type != Type::slice_end) add_text(event, track_event::name, name);
  });
}

void Tracks::add_remark(std::uint64_t time_ns, std::string_view text) {
  if (remarks_ == 0) remarks_ = new_track("About");
  add_event(time_ns, remarks_, Type::instant, text);
}

void Tracks::add_loss(const Record& record, const Loss& loss) {
  std::string name = record.cpu ? "CPU " + std::to_string(*record.cpu) + " lost " : "Lost ";
  append_loss_text({loss.source, loss.cause, std::nullopt, loss.count, loss.declared}, name);
  const auto since_ns = std::min(loss.since_ns.value_or(record.time_ns), record.time_ns);
  auto lane = std::ranges::find_if(lanes_, [&](const Lane& each) { return each.end_ns < since_ns; });
  if (lane == lanes_.end() && lanes_.size() == most_loss_lanes) {
    return add_event(record.time_ns, lanes_.front().track, Type::instant, name);
  }
  if (lane == lanes_.end()) lane = lanes_.insert(lane, {new_track("Losses of")});
  lane->end_ns = record.time_ns;
  if (since_ns == record.time_ns) return add_event(since_ns, lane->track, Type::instant, name);
  add_event(since_ns, lane->track, Type::slice_begin, name);
  add_event(record.time_ns, lane->track, Type::slice_end, "");
}

void Tracks::add_instant(std::uint64_t time_ns, Identities::Thread thread, std::string_view text) {
  if (thread.tid == 0) return add_remark(time_ns, text);
  const auto uuid = static_cast<std::uint64_t>(thread.pid) << 32 | static_cast<std::uint64_t>(thread.tid);
  if (thread_tracks_.insert(uuid).second) {
    trace_.packets.write_at(time_ns, packet::track_descriptor, [&](Message& track) {
      track.add_uint64(track_descriptor::uuid, uuid);
      Message owner{track, track_descriptor::thread};
      owner.add_int32(thread_descriptor::pid, thread.pid);
      owner.add_int32(thread_descriptor::tid, thread.tid);
    });
  }
  add_event(time_ns, uuid, Type::instant, text);
}

}  // namespace sonde::perfetto
