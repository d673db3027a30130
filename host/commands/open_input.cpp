#include "host/commands/open_input.hpp"

#include <array>

#include "common/base/error.hpp"
#include "common/wire/frame.hpp"
#include "host/formats/perf_data/reader.hpp"
#include "host/formats/sonde/reader.hpp"
#include "host/formats/trace_dat/reader.hpp"
#include "host/formats/trace_dat/tracing_data.hpp"

namespace sonde {

std::unique_ptr<Input> open_input(std::unique_ptr<ByteSource> source) {
  std::array<std::uint8_t, 16> buffer{};
  const auto start = as_text(ByteView{buffer}.first(source->read(0, buffer)));
  if (wire::has_magic(as_bytes(start)) || wire::has_first_frame(as_bytes(start)))
    return open_recording(std::move(source));
  if (start.starts_with(tracing_data_magic)) return open_trace_dat(std::move(source));
  if (has_perf_data_magic(start)) return open_perf_data(std::move(source));
  for (const std::string_view magic : {"\x28\xb5\x2f\xfd", "\x1f\x8b", "\xfd\x37zXZ"}) {  // zstd, gzip and xz.
    if (start.starts_with(magic))
      throw SetupError{source->name() + " is compressed", "unpack it, or pipe it in as '-'"};
  }
  throw SetupError{source->name() + (start.empty() ? " is empty" : " is no recording that sonde knows"),
                   "name a file made by sonde, trace-cmd, perf or simpleperf"};
}

}  // namespace sonde
