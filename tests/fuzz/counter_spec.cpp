// A spec, then after newlines what a device sent: a format, an alias, a list of CPUs, and its cpuinfo.
#include <cstdlib>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/pmu/encode.hpp"
#include "common/pmu/resolve.hpp"
#include "tests/common/pmu/devices.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sonde;
  auto text = as_text(ByteView{data, size});
  const auto line = [&] { return std::string{take_until(text, '\n')}; };
  const auto spec = line();
  const auto format_text = line();
  if (const auto format = parse_term_format(format_text)) {
    if (format->place(format->maximum()) != format->mask) std::abort();
  }
  auto device = test::xeon();
  device.pmus.push_back({"armv7_x", 7, {{"format/event", format_text}, {"events/a", line()}, {"cpus", line()}}});
  device.cpuinfo = text;
  try {
    const auto counters = resolve_counters({{spec}, CounterWish::Use::count, false}, device);
    if (counters.empty() || counters.front().choice.joins_group) std::abort();
  } catch (const SetupError&) {
    return 0;
  }
  return 0;
}
