// The input as an event table, as a mapfile, and as the cpuinfo that chooses from one.
#include "common/base/error.hpp"
#include "host/decode/pmu/mapfile.hpp"
#include "host/decode/pmu/units.hpp"
#include "host/decode/pmu/vendor_event.hpp"
#include "tests/common/pmu/devices.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sonde;
  const auto text = as_text(ByteView{data, size});
  const auto device = test::xeon();
  const auto cpu = identify_cpu(text, {1});
  try {
    if (text.starts_with('[') || text.starts_with('{')) {
      for (const auto& record : parse_table_json(text, "table").records) {
        const auto event = vendor_event(record, "table");
        for (const auto& pmu : device.pmus) {
          if (event && is_event_of({}, *event, pmu)) encoding_on(*event, pmu);
        }
      }
    } else {
      const auto rows = parse_mapfile(text, "mapfile");
      rows_for_cpu(rows, cpu);
      rows_for_cpu(rows, identify_cpu(device.cpuinfo, {}));
    }
  } catch (const SetupError&) {
    return 0;
  }
  return 0;
}
