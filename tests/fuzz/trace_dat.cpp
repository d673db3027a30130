// Input: a trace.dat.
#include <cstdlib>

#include "common/base/error.hpp"
#include "host/formats/trace_dat/reader.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sonde;
  std::unique_ptr<Input> input;
  try {
    input = open_trace_dat(memory_source({data, data + size}));
  } catch (const SetupError&) {
    return 0;
  }
  while (const auto* record = input->next()) {
    const auto* event = std::get_if<TraceEvent>(&record->body);
    if (event == nullptr) continue;
    if (event->buffer >= input->device().buffers.size()) std::abort();
    std::string text;
    if (const auto* format = input->catalog()->format_of(event->payload))
      input->catalog()->append_text(*format, event->payload, text);
  }
  if (input->status().complete != input->status().cut_reason.empty()) std::abort();
  return 0;
}
