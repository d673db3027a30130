#include "host/pass/timeline/draft.hpp"

namespace sonde {

TimelineDraft::TimelineDraft(const Machine& machine) : machine_{machine} {
  text("");
  thread(0);
}

Timeline::TextIndex TimelineDraft::text(std::string_view text) {
  if (const auto known = texts_.find(text); known != texts_.end()) return known->second;
  tables.texts.emplace_back(text);
  return texts_.emplace(text, static_cast<Timeline::TextIndex>(texts_.size())).first->second;
}

Timeline::ThreadIndex TimelineDraft::thread(std::int32_t tid) {
  const auto [life, is_new] = lives_.try_emplace(tid, Life{static_cast<Timeline::ThreadIndex>(tables.threads.size())});
  if (is_new) tables.threads.push_back({tid, std::nullopt, {}});
  auto& row = tables.threads[life->second.thread];
  if (!row.pid || row.name.empty()) {
    const Task task = machine_.task_of(std::nullopt, tid);
    if (!row.pid) row.pid = task.pid;
    if (row.name.empty()) row.name = task.comm.value_or("");
  }
  return life->second.thread;
}

Timeline::ThreadIndex TimelineDraft::living_thread(std::int32_t tid, std::string_view name) {
  if (tid == 0) return idle;
  if (const auto life = lives_.find(tid); life != lives_.end() && life->second.has_ended) lives_.erase(life);
  const auto index = thread(tid);
  if (!name.empty()) tables.threads[index].name = name;
  return index;
}

void TimelineDraft::note_birth(std::int32_t tid, Birth birth) {
  if (tid <= 0) return;
  const auto bit = static_cast<std::uint8_t>(birth);
  if (const auto old = lives_.find(tid); old != lives_.end()) {
    const Life& life = old->second;
    if (life.has_ended || life.births == 0 || (life.births & bit) != 0) lives_.erase(old);
  }
  thread(tid);
  lives_.at(tid).births |= bit;
}

void TimelineDraft::note_death(Timeline::ThreadIndex thread) {
  if (thread != idle) lives_.at(tables.threads[thread].tid).has_ended = true;
}

void TimelineDraft::rename(std::int32_t tid, std::string_view name) {
  const auto life = lives_.find(tid);
  if (tid != 0 && life != lives_.end() && !life->second.has_ended) tables.threads[life->second.thread].name = name;
}

}  // namespace sonde
