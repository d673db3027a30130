// Any bytes after a preamble: the parser must account for them all, and the reader must reach their end.
#include <algorithm>
#include <cstdlib>

#include "common/base/error.hpp"
#include "common/wire/frame.hpp"
#include "host/formats/sonde/reader.hpp"

namespace sonde {
namespace {

// The frames that come out when `bytes` go in by `step`, written out again.
Bytes reframed(ByteView bytes, std::size_t step) {
  wire::FrameParser parser;
  Bytes out;
  for (std::size_t done = 0; done < bytes.size(); done += step) {
    parser.feed(bytes.subspan(done, std::min(step, bytes.size() - done)));
    while (const auto frame = parser.next()) wire::append_frame(out, *frame);
  }
  const auto accounted = out.size() + parser.damaged_bytes();
  if (accounted > bytes.size() || parser.inside_frame() != (accounted < bytes.size())) std::abort();
  return out;
}

}  // namespace
}  // namespace sonde

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sonde;
  const ByteView bytes{data, size};
  if (reframed(bytes, size) != reframed(bytes, 1 + size % 31)) std::abort();

  Bytes file;
  wire::append_preamble(file);
  append(file, bytes);
  try {
    const auto input = open_recording(memory_source(std::move(file)));
    while (input->next() != nullptr) {
    }
    if (input->status().complete != input->status().cut_reason.empty()) std::abort();
  } catch (const SetupError&) {
    // A refusal is a right answer.
  }
  return 0;
}
