// The daemon's reading of task records, whose paths and ranges any user can choose.
#include <cstdlib>

#include "common/abi/perf_record.hpp"
#include "daemon/sources/perf/code_maps.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sonde;
  CodeMaps maps{"/dev/null"};
  ByteView rest{data, size};
  for (ByteView from = rest; const auto record = take_perf_record(rest, std::endian::native); from = rest) {
    maps.note(from.first(from.size() - rest.size()));
    if (record->type != 9) continue;  // A sample.
    Cursor in{record->body, std::endian::native};
    const auto address = in.u64();
    const auto pid = in.i32();
    const auto tid = in.i32();
    const auto& code = maps.code_of(pid, tid, in.u64());
    if (code.named.contain(address) && address >= code.named.end()) std::abort();
    if (maps.memory() > CodeMaps::most_memory) std::abort();
  }
  return 0;
}
