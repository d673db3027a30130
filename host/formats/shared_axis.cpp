#include "host/formats/shared_axis.hpp"

#include "common/base/error.hpp"

namespace sonde {
namespace {

// The host's clock that most recordings were measured against, or null.
const ClockLog::Host* commonest_host(const std::vector<ClockLog>& logs) {
  std::map<std::string, std::size_t> recordings;
  for (const auto& log : logs) {
    for (const auto& host : log.hosts) ++recordings[host.clock];
  }
  const ClockLog::Host* best = nullptr;
  for (const auto& log : logs) {
    for (const auto& host : log.hosts) {
      if (best == nullptr || recordings[host.clock] > recordings[best->clock]) best = &host;
    }
  }
  return best;
}

std::int64_t signed_axis_time(const SharedAxis::Member& member, std::uint64_t time_ns) {
  if (member.map) time_ns = static_cast<std::uint64_t>(member.map->at(time_ns).host_ns);
  return static_cast<std::int64_t>(time_ns + member.shift_ns);
}

std::uint64_t axis_time(const SharedAxis::Member& member, std::uint64_t time_ns) {
  if (member.basis == SharedAxis::Basis::alone) return time_ns;
  return static_cast<std::uint64_t>(std::max<std::int64_t>(signed_axis_time(member, time_ns), 0));
}

bool are_distinct_names(std::vector<std::string> names) {
  std::ranges::sort(names);
  return !names.front().empty() && std::ranges::adjacent_find(names) == names.end();
}

}  // namespace

SharedAxis::SharedAxis(const std::vector<Source>& sources) {
  if (sources.size() > most_inputs) {
    throw UsageError{"one time axis takes up to " + std::to_string(most_inputs) + " recordings", "name fewer"};
  }
  for (const auto& source : sources) {
    members_.push_back({source.input, source.name});
    heads_.push_back(source.input.next());
  }
  if (!sources.empty()) label_members(sources);
  if (sources.size() > 1) {
    place_members(sources);
    start_at_zero();
  }
  for (std::size_t i = 0; i < members_.size(); ++i) queue(i);
}

// In Unix time, so that recordings without round trips have a place too.
void SharedAxis::place_members(const std::vector<Source>& sources) {
  std::vector<ClockLog> logs;
  logs.reserve(members_.size());
  for (const auto& member : members_) logs.push_back(member.input.whole_clock_log());
  const ClockLog::Host* common = commonest_host(logs);
  for (std::size_t i = 0; i < members_.size(); ++i) {
    Member& member = members_[i];
    const ClockLog& log = logs[i];
    if (log.hosts.empty()) {
      const auto wall_offset_ns = member.input.device().wall_offset_ns;
      if (!wall_offset_ns) {
        throw SetupError{sources[i].name + " tells no time of day, so it has no place beside other recordings",
                         "make it with 'sonde record', 'trace-cmd record --date' or 'perf record -k mono'"};
      }
      member.basis = Basis::wall_time;
      member.shift_ns = static_cast<std::uint64_t>(*wall_offset_ns);
    } else if (const auto host = std::ranges::find(log.hosts, common->clock, &ClockLog::Host::clock);
               host != log.hosts.end()) {
      member.basis = Basis::round_trips;
      member.bound_ns = member.map.emplace(*host).bound_over(log);
      member.shift_ns = static_cast<std::uint64_t>(common->wall_offset_ns);
    } else {
      member.basis = Basis::other_host;
      member.map.emplace(*main_host(log));
      member.shift_ns = static_cast<std::uint64_t>(main_host(log)->wall_offset_ns);
    }
  }
}

void SharedAxis::label_members(const std::vector<Source>& sources) {
  constexpr std::size_t longest_hostname = 64;
  std::vector<std::string> hostnames;
  std::vector<std::string> stems;
  std::vector<std::string> paths;
  std::vector<std::string> numbered;
  for (const auto& source : sources) {
    const auto file = source.name.substr(source.name.rfind('/') + 1);
    hostnames.push_back(source.input.device().hostname.substr(0, longest_hostname));
    stems.push_back(file.substr(0, file.rfind('.')));
    paths.push_back(source.name);
    numbered.push_back(stems.back() + "#" + std::to_string(paths.size()));
  }
  for (const auto* labels : {&hostnames, &stems, &paths, &numbered}) {
    if (!are_distinct_names(*labels)) continue;
    for (std::size_t i = 0; i < members_.size(); ++i) members_[i].label = (*labels)[i];
    return;
  }
}

void SharedAxis::start_at_zero() {
  std::int64_t zero_ns = INT64_MAX;
  for (std::size_t i = 0; i < members_.size(); ++i) {
    if (heads_[i] != nullptr) zero_ns = std::min(zero_ns, signed_axis_time(members_[i], heads_[i]->time_ns));
  }
  for (auto& member : members_) member.shift_ns -= static_cast<std::uint64_t>(zero_ns);
}

void SharedAxis::queue(std::size_t member) {
  if (heads_[member] != nullptr) turns_.emplace(axis_time(members_[member], heads_[member]->time_ns), member);
}

const SharedAxis::Placed* SharedAxis::next() {
  if (placed_) {
    heads_[placed_->member] = members_[placed_->member].input.next();
    queue(placed_->member);
    placed_.reset();
  }
  if (turns_.empty()) return nullptr;
  const auto [time_ns, index] = turns_.top();
  turns_.pop();
  const Member& member = members_[index];
  Placed& placed = placed_.emplace(Placed{index, *heads_[index], heads_[index]->time_ns, {}});
  placed.record.time_ns = time_ns;
  if (member.bound_ns && member.map) placed.bound_ns = member.map->at(placed.own_time_ns).bound_ns;
  if (auto* loss = std::get_if<Loss>(&placed.record.body); loss != nullptr && loss->since_ns) {
    loss->since_ns = axis_time(member, *loss->since_ns);
  }
  return &placed;
}

}  // namespace sonde
