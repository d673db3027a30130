#include "daemon/sources/switch_tracepoint.hpp"

#include "common/base/text.hpp"

namespace sonde {
namespace {

// The states differ between kernels, so they are taken from the print format's pairs, such as { 0x10, "X" }. Before
// Linux 4.14 a dead thread has the state "x".
std::vector<std::uint64_t> last_states_in(std::string_view format) {
  std::vector<std::uint64_t> states;
  for (take_until(format, '{'); !format.empty(); take_until(format, '{')) {
    auto pair = take_until(format, '}');
    const auto number = trim(take_until(pair, ','));
    const auto state = number.starts_with("0x") ? parse_number<std::uint64_t>(number.substr(2), 16)
                                                : parse_number<std::uint64_t>(number);
    const auto name = trim(pair);
    if (state && (name == "\"X\"" || name == "\"Z\"" || name == "\"x\"")) states.push_back(*state);
  }
  return states;
}

}  // namespace

SwitchTracepoint find_switch_tracepoint(const TraceFolder& top) {
  const auto id = parse_number<std::uint64_t>(trim(top.try_read("events/sched/sched_switch/id").value_or("")));
  if (!id) throw SetupError{"this kernel has no sched:sched_switch event for perf", "leave --off-cpu out"};
  return {*id, last_states_in(top.read("events/sched/sched_switch/format"))};
}

}  // namespace sonde
