#include "host/output/clock_text.hpp"

#include <fmt/core.h>

#include "host/output/wording.hpp"

namespace sonde {
namespace {

constexpr std::string_view unsteady_clause = "its clock jumped or was slewed, which makes the bound wide";

}  // namespace

std::optional<HostClockFacts> host_clock_facts(const ClockLog& log) {
  const ClockLog::Host* host = main_host(log);
  if (host == nullptr) return std::nullopt;
  const ClockMap map{*host};
  const auto time_ns = log.first_ns <= log.last_ns ? log.first_ns : host->trips.front().heard_ns;
  const auto offset_ns = static_cast<std::int64_t>(static_cast<std::uint64_t>(map.at(time_ns).host_ns) - time_ns);
  return HostClockFacts{host->clock, offset_ns, map.bound_over(log), host->trips.size(), map.is_steady()};
}

std::string host_clock_text(const HostClockFacts& facts) {
  const auto bits = static_cast<std::uint64_t>(facts.offset_ns);
  return fmt::format("{}{} s to the host's clock, within {} by {}{}{}", facts.offset_ns < 0 ? '-' : '+',
                     seconds_text(facts.offset_ns < 0 ? 0 - bits : bits), bound_text(facts.bound_ns),
                     count_text(facts.round_trips, "round trips"), facts.steady ? "" : "; ",
                     facts.steady ? "" : unsteady_clause);
}

std::string bound_text(std::uint64_t bound_ns) { return seconds_text(bound_ns + 499) + " s"; }

std::string placement_text(const SharedAxis::Member& member) {
  if (member.bound_ns) return fmt::format("within {} of the host's clock", bound_text(*member.bound_ns));
  if (member.basis == SharedAxis::Basis::alone) return "on its own clock";
  return member.basis == SharedAxis::Basis::other_host
             ? "NO BOUND: placed by the time of day of another host, or of another boot"
             : "NO BOUND: placed by the device's own time of day, since its clock was not measured";
}

std::optional<std::uint64_t> pair_bound_ns(const SharedAxis& axis) {
  std::uint64_t widest_ns = 0;
  std::uint64_t pair_ns = 0;
  for (const auto& member : axis.members()) {
    if (!member.bound_ns) return std::nullopt;
    pair_ns = std::max(pair_ns, widest_ns + *member.bound_ns);
    widest_ns = std::max(widest_ns, *member.bound_ns);
  }
  return pair_ns;
}

std::vector<std::string> axis_warnings(const SharedAxis& axis) {
  std::vector<std::string> warnings;
  for (const auto& member : axis.members()) {
    if (member.basis == SharedAxis::Basis::alone) continue;
    if (!member.bound_ns) {
      warnings.push_back(
          fmt::format("{}: {}; for a bound, record all devices with 'sonde record' or 'sonde listen' on "
                      "one host, from a sonded of this release",
                      member.label, placement_text(member)));
    } else if (member.map && !member.map->is_steady()) {
      warnings.push_back(fmt::format("{}: {}", member.label, unsteady_clause));
    }
  }
  return warnings;
}

}  // namespace sonde
