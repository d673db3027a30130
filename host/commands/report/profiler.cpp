#include "host/commands/report/profiler.hpp"

#include <algorithm>

#include "common/abi/file_identity.hpp"

namespace sonde {
namespace {

// Empty if nothing was recorded that tells the file's build from others.
Bytes build_of(const MappedFile& file) {
  const auto identity = FileIdentity::decode(file.build_id);
  if (!identity) return file.build_id;
  return identity->content && identity->content->size != 0 ? identity->content->encode() : Bytes{};
}

}  // namespace

std::size_t Profiler::KeyHash::operator()(const Key& key) const {
  std::uint64_t hash = 0;
  for (const auto number : key) hash = hash_step(hash, number);
  return static_cast<std::size_t>(hash);
}

Profiler::Profiler(Pass& pass, SampleFilter filter, std::uint64_t timeline_limit)
    : pass_{pass}, filter_{std::move(filter)} {
  pass.attach(waits_);
  if (timeline_limit > 0) {
    pass.attach(
        timeline_.emplace(pass.input(), pass.machine(), TimeRange{filter_.from_ns, filter_.to_ns}, timeline_limit));
  }
  pass.attach(*this);
}

// A new key gets the next row.
std::uint32_t Profiler::row_of(const Key& key) {
  const auto next = static_cast<std::uint32_t>(rows_.size());
  const std::size_t stack = key.back();
  if (stack >= first_rows_.size()) first_rows_.resize(stack + 1);
  FirstRow& first = first_rows_[stack];
  if (!first.row) first = {key, next};
  return first.key == key ? *first.row : further_rows_.try_emplace(key, next).first->second;
}

void Profiler::on_sample(const Record& record, const Sample& sample) {
  const Task& task = pass_.task();
  if (!filter_.chooses(record, sample, task, pass_.device(), &pass_.machine())) return;

  if (!group_number_ || group_.pid != task.pid || group_.comm != task.comm) {
    group_.comm = task.comm;
    group_.pid = task.pid;
    group_number_ = groups_.intern(group_);
    if (*group_number_ == processes_.size()) processes_.emplace_back();
    if (const auto process = pass_.machine().task_of(task.pid, task.pid).comm) processes_[*group_number_] = *process;
  }
  const std::uint32_t threads = *group_number_;
  const std::uint32_t stack = pass_.stack_number();
  const std::uint32_t row = row_of({sample.counter, sample.leaves_cpu ? 1U : 0U, threads, stack});
  if (row == rows_.size()) rows_.push_back({0, threads, stack, {}});
  tally_.add(row, sample);

  const bool is_shown = timeline_ && timeline_->reaches(record.time_ns);
  const auto thread = is_shown ? timeline_->thread_of(record) : std::nullopt;
  if (sample.leaves_cpu) {
    const auto tag = waiter_tags_.intern({row, thread});
    if (tag == waiters_.size()) waiters_.emplace_back(row, thread);
    waits_.begin(*task.tid, record.time_ns, tag);
  } else if (is_shown) {
    rows_[row].moments.push_back({record.time_ns, record.time_ns, period_of(sample), thread, record.cpu});
  }
}

void Profiler::add_wait(const Wait& wait) {
  if (wait.to_ns < filter_.from_ns) return;
  const auto [row, thread] = waiters_[wait.tag];
  const SampleTime moment{std::max(wait.from_ns, filter_.from_ns), std::min(wait.to_ns, filter_.to_ns), 1, thread, {}};
  tally_.add_wait(row, moment.to_ns - moment.from_ns);
  if (timeline_ && timeline_->reaches(moment.from_ns)) {
    rows_[row].moments.push_back(moment);
    last_wait_ns_ = std::max(last_wait_ns_, moment.to_ns);
  }
  if (wait.to_ns > filter_.to_ns) return;
  if (wait.end == Wait::End::lost_data) ++rows_[row].waits_into_losses;
  if (wait.end == Wait::End::recording) ++rows_[row].waits_at_end;
}

Profile Profiler::finish(bool sets_idle_apart) {
  Profile profile;
  profile.recording = pass_.summary();
  if (timeline_) profile.timeline = std::make_shared<const TimelineWindow>(timeline_->finish(last_wait_ns_));
  std::map<CounterId, std::uint32_t> places;  // In Profile::counters.
  for (const auto& [id, periods] : tally_.counters()) {
    places[id] = static_cast<std::uint32_t>(profile.counters.size());
    CounterProfile& counter = profile.counters.emplace_back();
    counter.name = counter_name(pass_.device(), id.number);
    counter.timed = id.timed;
    counter.by_period = periods.vary();
    counter.unit = periods.unit();
  }
  for (std::uint32_t row = 0; row < rows_.size(); ++row) {
    rows_[row].counter = places.at(tally_.counter_of(row));
    rows_[row].weight = tally_.weight_of(row);
  }
  profile.threads = groups_.take();
  profile.processes = std::move(processes_);
  fill_tables(profile, pass_.named_stacks(), rows_, filter_.symbol, sets_idle_apart);
  for (const Place& place : pass_.named_stacks().places) {
    if (!place.file) continue;
    const MappedFile& file = pass_.machine().files().at(static_cast<FileId>(*place.file));
    const auto [known, is_new] = profile.builds.try_emplace(static_cast<std::uint32_t>(file.id));
    if (is_new) known->second = build_of(file);
  }
  return profile;
}

Profile build_profile(Input& input, const ProfileOptions& options) {
  auto pass = std::make_unique<Pass>(input, options.stacks);
  Profiler profiler{*pass, options.filter, options.timeline_limit};
  pass->run();
  Profile profile = profiler.finish(options.sets_idle_apart);
  [[maybe_unused]] static const Pass* volatile left_behind = nullptr;  // Where a leak checker finds it.
  if (options.ends_program) left_behind = pass.release();
  return profile;
}

}  // namespace sonde
