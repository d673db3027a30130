// Input: the entries of a packed recording. It must read, and packing it again must give a sound file.
#include <fcntl.h>

#include <cstdlib>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "host/commands/pack/packer.hpp"
#include "host/commands/replay/replay.hpp"
#include "host/commands/report/profiler.hpp"
#include "host/formats/packed/reader.hpp"

namespace sonde {
namespace {

Summary read_packed(const Bytes& file, bool must_be_sound) {
  const auto input = open_packed_recording(memory_source(file));
  input->whole_clock_log();
  Pass pass{*input};
  Profiler profiler{pass, {}, 1000};
  pass.run();
  profiler.finish();
  const ReadStatus& status = input->status();
  if (status.complete != status.cut_reason.empty()) std::abort();
  if (must_be_sound && status.cut_reason == packed::damage_text) std::abort();
  return pass.summary();
}

void pack_again(const Bytes& file, const PackOptions& options) {
  const auto input = open_packed_recording(memory_source(file));
  Pass pass{*input};
  Bytes again;
  Packer packer{pass, options, [&](ByteView bytes) { append(again, bytes); }};
  pass.run();
  const Summary kept = packer.finish().kept;
  const Summary read = read_packed(again, input->status().complete);
  if (read.events != kept.events || read.samples != kept.samples) std::abort();
}

}  // namespace
}  // namespace sonde

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sonde;
  static const File null = File::open("/dev/null", O_WRONLY);
  Bytes file;
  packed::ChunkWriter chunks{[&](ByteView bytes) { append(file, bytes); }};
  Bytes unframed = file;
  append(unframed, {data, size});
  chunks.write({as_text({data, size})}, packed::ChunkEnd::file);
  for (const Bytes* each : {&unframed, &file}) {
    try {
      const Summary summary = read_packed(*each, false);
      ReplayOptions options;
      options.json = size % 2 == 0;
      Writer out{null.descriptor(), "/dev/null"};
      replay(*open_packed_recording(memory_source(*each)), options, out);

      PackOptions choice;
      pack_again(*each, choice);
      if (size % 3 != 0) choice.pid = 7;
      if (size % 3 != 1)
        choice.time.first_ns = summary.first_time_ns.value_or(0) / 2 + summary.last_time_ns.value_or(0) / 2;
      pack_again(*each, choice);
    } catch (const SetupError&) {
      // A refusal is a right answer.
    }
  }
  return 0;
}
