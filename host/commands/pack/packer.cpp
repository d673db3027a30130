#include "host/commands/pack/packer.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"
#include "host/pass/waits.hpp"

namespace sonde {
namespace {

template <class... Bodies>
bool is_one_of(const Record& record) {
  return (std::holds_alternative<Bodies>(record.body) || ...);
}

// What later records need, and belongs to no process.
bool is_common_state(const Record& record) {
  if (const auto* map = std::get_if<MapAdded>(&record.body)) return map->kernel;
  return is_module_change(record);
}

bool is_task_record(const Record& record) {
  return is_one_of<MapAdded, ProcessScanned, ThreadNamed, ThreadForked, ThreadExited>(record);
}

bool is_state_data(const Record& record) {
  const auto* data = std::get_if<StreamData>(&record.body);
  return data != nullptr && data->stream->priority == StreamPriority::state;
}

// A file that is packed again stays as far cut down as it was.
PackFacts facts_of(const Input& input, const PackOptions& options) {
  PackFacts facts;
  if (const auto& before = input.status().packed) {
    facts.from_ns = before->from_ns;
    facts.to_ns = before->to_ns;
    facts.ids = before->ids;
  }
  const auto [first_ns, last_ns] = options.time;
  if (first_ns != 0) facts.from_ns = std::max(facts.from_ns.value_or(0), first_ns);
  if (last_ns != UINT64_MAX) facts.to_ns = std::min(facts.to_ns.value_or(UINT64_MAX), last_ns);
  if (options.pid && std::ranges::count(facts.ids, *options.pid) == 0) facts.ids.push_back(*options.pid);
  if (facts.ids.size() > packed::most_chosen_ids) {
    throw SetupError{"the recording was cut down to one thread already", "leave out --pid"};
  }
  return facts;
}

}  // namespace

Packer::Packer(Pass& pass, const PackOptions& options, packed::ChunkWriter::Output output)
    : pass_{pass},
      time_{options.time},
      pid_{options.pid},
      needs_introductions_{pid_ || time_.first_ns != 0},
      has_begun_{time_.first_ns == 0},
      facts_{facts_of(pass.input(), options)},
      writer_{pass, facts_, std::move(output)},
      enums_{options.stacks.symbols, pass.machine(), pass.input()},
      private_text_{pass.input()} {
  if (pid_) own_events_.emplace(pass, *pid_);
  if (facts_.is_cut_down()) timeline_facts_.emplace(pass, facts_);
  pass.attach(*this);
}

void Packer::on_record(const Record& record) {
  note(record);
  if (timeline_facts_ && timeline_facts_->take(record)) writer_.add_packing(facts_);
  if (!has_begun_ && record.time_ns >= time_.first_ns) begin();
  if (const auto* loss = std::get_if<Loss>(&record.body)) return take_loss(record, *loss);
  if (record.time_ns > time_.last_ns) {
    if (record.cpu && *record.cpu < most_kernel_cpus) cpus_past_the_end_.insert(record.cpu);
  } else if (is_common_state(record)) {
    keep(record);
  } else if (is_task_record(record)) {
    has_begun_ ? take_task_record(record) : take_early(record);
  } else if (record.time_ns >= time_.first_ns || is_state_data(record)) {
    take_timed(record);
  } else if (!has_begun_) {
    take_early(record);
  }
}

// What is needed of every record, kept or not.
void Packer::note(const Record& record) {
  const auto* sample = std::get_if<Sample>(&record.body);
  if (record.tid && (is_one_of<ThreadResumed>(record) || (sample != nullptr && sample->leaves_cpu))) {
    facts_.last_switch_ns = std::max(facts_.last_switch_ns, record.time_ns);
  }
  if (const auto* map = std::get_if<MapAdded>(&record.body); map != nullptr && needs_introductions_) {
    const MapOrigin origin{map->major, map->minor, map->inode, map->generation, map->shared, map->executable};
    origin_of_map_.push_back(&*map_origins_.insert(origin).first);
  }
}

// A loss is cut to the chosen time, and how much of it lay there is then unknown. Nothing says whose records it held.
void Packer::take_loss(const Record& record, const Loss& loss) {
  if (record.time_ns < time_.first_ns) {
    if (may_hold_switches(loss)) waits_.clear();
    // Names and maps stay in doubt.
    Loss state = loss;
    if (may_hold(loss.source, StreamKind::tasks)) state = {StreamKind::tasks, loss.cause, {}, {}};
    if (state.type().priority != StreamPriority::state) return;
    state.since_ns = time_.first_ns;
    state.count.reset();
    if (has_begun_) return keep({time_.first_ns, {}, {}, {}, state});
    early_losses_.try_emplace({state.source, state.cause}, state);
    return;
  }
  Record cut = record;
  Loss& part = std::get<Loss>(cut.body);
  if (record.time_ns > time_.last_ns) {
    // One that does not tell its start began after its CPU's last record.
    if (loss.since_ns ? *loss.since_ns > time_.last_ns : cpus_past_the_end_.contains(record.cpu)) return;
    cut.time_ns = time_.last_ns;
    part.count.reset();
  }
  if (loss.since_ns && *loss.since_ns < time_.first_ns) {
    part.since_ns = time_.first_ns;
    part.count.reset();
  }
  if (loss.count == 0U) part.count = 0;
  if (!chooses(pass_.task())) cut.pid = cut.tid = std::nullopt;
  keep(cut);
}

// Only a wait that lasts into the chosen time is of use. They end as WaitTracker ends them.
void Packer::take_early(const Record& record) {
  if (!record.tid) return;
  const auto* sample = std::get_if<Sample>(&record.body);
  const auto* forked = std::get_if<ThreadForked>(&record.body);
  if (is_one_of<ThreadResumed, ThreadExited>(record) || (forked != nullptr && !forked->synthesized)) {
    waits_.erase(*record.tid);
  }
  if (sample == nullptr || !sample->leaves_cpu || *record.tid <= 0) return;
  if (!chooses(pass_.task()) || pass_.machine().has_exited(*record.tid)) return;
  waits_[*record.tid] = {record, {sample->call_chain.begin(), sample->call_chain.end()}, pass_.unwind()};
}

void Packer::begin() {
  has_begun_ = true;
  const auto time_ns = time_.first_ns;
  for (const auto& [kind, loss] : std::exchange(early_losses_, {})) keep({time_ns, {}, {}, {}, loss});
  for (const auto tid : pass_.machine().living_tids()) {
    const Task task = pass_.machine().task_of(std::nullopt, tid);
    if (!chooses(task)) continue;
    introduce_thread({time_ns, {}, {}, tid, ThreadResumed{}});
    introduce_process(task.pid, time_ns);
  }
  for (auto& [tid, wait] : std::exchange(waits_, {})) {
    wait.record.time_ns = time_ns;
    Sample& sample = std::get<Sample>(wait.record.body);
    sample.call_chain = wait.call_chain;
    sample.tracepoint = {};  // The switch itself was earlier.
    keep(wait.record, &wait.stack);
  }
}

void Packer::take_timed(const Record& record) {
  if (const auto* sample = std::get_if<Sample>(&record.body)) return take_sample(record, *sample);
  if (!needs_introductions_) return keep(record);
  const bool is_own = chooses(pass_.task());
  if (is_own && record.time_ns >= time_.first_ns) introduce_thread(record);
  if (const auto* event = std::get_if<TraceEvent>(&record.body); event != nullptr && own_events_) {
    const auto payload = own_events_->choose(event->payload);
    if (payload) keep({record.time_ns, record.cpu, record.pid, record.tid, TraceEvent{*payload, event->buffer}});
  } else if (is_own) {
    keep(record);
  } else if (is_one_of<StreamData>(record) && !record.pid && !record.tid) {
    ++ownerless_records_;
  }
}

void Packer::take_sample(const Record& record, const Sample& sample) {
  if (!needs_introductions_) return keep(record, &pass_.unwind());
  std::optional<ByteView> tracepoint = sample.tracepoint;
  if (own_events_ && !sample.tracepoint.empty()) tracepoint = own_events_->choose(sample.tracepoint);
  if (!chooses(pass_.task())) {
    if (!tracepoint || tracepoint->empty()) return;
    return keep({record.time_ns, record.cpu, {}, record.tid, TraceEvent{*tracepoint, tracepoint_source(sample)}});
  }
  introduce_thread(record);
  introduce_process(pass_.task().pid, record.time_ns);
  Record own = record;
  std::get<Sample>(own.body).tracepoint = tracepoint.value_or(ByteView{});
  keep(own, &pass_.unwind());
}

void Packer::take_task_record(const Record& record) {
  if (!needs_introductions_) return keep(record);
  const Task& task = pass_.task();
  const bool is_own = chooses(task);
  const bool is_introduced = task.pid && introduced_.contains(*task.pid);
  const auto* named = std::get_if<ThreadNamed>(&record.body);
  const auto* forked = std::get_if<ThreadForked>(&record.body);
  const bool empties_maps = is_one_of<ProcessScanned>(record) || (named != nullptr && named->by_exec);

  if (is_one_of<MapAdded>(record)) {
    // The threads of a process share its maps. An introduction has this one among them.
    if (is_own) introduce_thread(record);
    if (is_introduced || (is_own && !task.pid)) return keep(record);
    if (is_own) introduce_process(task.pid, record.time_ns);
    return;
  }
  if (is_own) keep(record);
  if (!task.pid) return;
  if (empties_maps && is_own) introduced_.insert(*task.pid);
  if (forked != nullptr && !forked->synthesized && forked->parent_pid != *task.pid) {
    // A child has its parent's maps. If those are not in the file, they stay out unless it is sampled before its exec.
    introduced_.erase(*task.pid);
    if (is_own && introduced_.contains(forked->parent_pid)) introduced_.insert(*task.pid);
  }
  const bool chosen_thread_ends = is_one_of<ThreadExited>(record) && task.tid == pid_ && task.pid != pid_;
  if ((empties_maps && !is_own) || chosen_thread_ends) introduced_.erase(*task.pid);
}

// A process goes by the name of its first thread.
void Packer::introduce_thread(const Record& record) {
  const auto pid = pass_.machine().task_of(record).pid;
  if (pid && pid != record.tid) introduce_name(pid, pid, record.time_ns);
  introduce_name(record.pid, record.tid, record.time_ns);
}

// Writes what the file does not yet say of the thread.
void Packer::introduce_name(std::optional<std::int32_t> pid, std::optional<std::int32_t> tid, std::uint64_t time_ns) {
  const Task task = pass_.machine().task_of(pid, tid);
  const Task written = writer_.machine().task_of(pid, tid);
  const bool lacks_name = task.comm && task.comm != written.comm;
  if (!task.tid || (!lacks_name && (!task.pid || task.pid == written.pid))) return;
  Record news{time_ns, {}, task.pid, task.tid, ThreadForked{task.pid.value_or(0), task.pid.value_or(0), true}};
  if (task.comm) news.body = ThreadNamed{*task.comm};
  keep(news);
  news.body = ThreadExited{};
  if (pass_.machine().has_exited(*task.tid)) keep(news);
}

void Packer::introduce_process(std::optional<std::int32_t> pid, std::uint64_t time_ns) {
  const AddressSpace* maps = pass_.machine().maps_of(pid);
  if (maps == nullptr || !introduced_.insert(*pid).second) return;
  if (const AddressSpace* written = writer_.machine().maps_of(pid); written != nullptr && !written->empty()) {
    keep({time_ns, {}, pid, pid, ProcessScanned{}});
  }
  for (const Mapping& mapping : maps->mappings()) {
    const MapOrigin& origin = *origin_of_map_.at(static_cast<std::size_t>(mapping.origin));
    const auto path = mapping.name->path + (mapping.name->deleted ? " (deleted)" : "");
    MapAdded map;
    map.start = mapping.start;
    map.end = mapping.end;
    map.offset = mapping.offset;
    map.path = path;
    map.major = origin.major;
    map.minor = origin.minor;
    map.inode = origin.inode;
    map.generation = origin.generation;
    map.build_id = pass_.machine().files().at(mapping.file).build_id;
    map.executable = origin.executable;
    map.synthesized = true;
    map.shared = origin.shared;
    keep({time_ns, {}, pid, pid, map});
  }
}

void Packer::keep(const Record& record, const Stack* stack) {
  if (const auto* event = std::get_if<TraceEvent>(&record.body)) enums_.complete_format_of(event->payload);
  if (const auto* sample = std::get_if<Sample>(&record.body)) enums_.complete_format_of(sample->tracepoint);
  writer_.write(record, stack);
  private_text_.add(record);
  kept_.add(record);
  if (is_one_of<StreamData>(record) && record.time_ns >= time_.first_ns) ++other_records_;
}

PackResult Packer::finish() {
  const auto& before = pass_.input().status().packed;  // Its own figure came with its end.
  facts_.last_switch_ns = std::min(std::max(facts_.last_switch_ns, before ? before->last_switch_ns : 0), time_.last_ns);
  if (timeline_facts_) timeline_facts_->finish();
  for (const auto& thread : facts_.threads_at_start) private_text_.add_thread(thread.name);
  PrivateText::Names missing_files;
  writer_.finish(facts_, [&](const CodeName& name, const std::vector<SourceFrame>& source) {
    private_text_.add(name, source);
    const bool could_be_named =
        name.reason && name.reason != UnknownReason::no_symbol && !describe(*name.reason).remedy.empty();
    if (could_be_named && name.file) missing_files.emplace(*name.file);
  });
  return {kept_, other_records_, private_text_.phrases(), warnings(missing_files)};
}

std::vector<std::string> Packer::warnings(const PrivateText::Names& missing_files) const {
  std::vector<std::string> warnings;
  if (!missing_files.empty() && !pass_.input().status().packed) {
    warnings.push_back("some code stays without names for good, in " + first_few(missing_files) +
                       "; 'sonde report' says why; pack the original again once --sysroot or --vmlinux has the files");
  }
  if (ownerless_records_ != 0) {
    warnings.push_back("left out " + count_text(ownerless_records_, "records") +
                       " of other streams, which do not say whose they are; pack without --pid to keep them");
  }
  add_warnings(warnings, loss_sentences(kept_.losses));
  add_warnings(warnings, pass_.naming_warnings());
  for (const auto& warning : enums_.warnings()) {
    if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
  }
  return warnings;
}

}  // namespace sonde
