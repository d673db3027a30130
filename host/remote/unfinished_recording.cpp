#include "host/remote/unfinished_recording.hpp"

#include "common/base/error.hpp"
#include "common/wire/opening.hpp"
#include "host/formats/byte_source.hpp"

namespace sonde {

std::unique_ptr<wire::RecordingWriter> reopen_recording(const std::string& path,
                                                        const std::function<void(std::uint64_t bytes)>& on_progress) {
  const auto left_at = latest_output_for(path);
  auto writer = std::make_unique<wire::RecordingWriter>(path, left_at);
  const auto source = open_source(left_at);
  Bytes start(16);
  start.resize(source->read(0, start));
  if (!start.empty() && !wire::has_magic(start) && !wire::has_first_frame(start)) {
    throw SetupError{left_at + " is not a recording of sonde", "name the file that 'sonde record' was writing"};
  }
  if (start.size() < wire::preamble_size) return writer;
  start.resize(wire::preamble_size);

  wire::FrameParser parser;
  Bytes chunk(1 << 16);
  std::uint64_t sound_bytes = wire::preamble_size;
  for (std::uint64_t offset = sound_bytes; const auto size = source->read_some(offset, chunk); offset += size) {
    on_progress(offset);
    parser.feed(ByteView{chunk}.first(size));
    while (const auto frame = parser.next()) {
      if (sound_bytes == wire::preamble_size) wire::check_preamble(start, frame, left_at);
      if (frame->sequence != 0 && (frame->sequence <= writer->sequence() || writer->end())) {
        throw SetupError{left_at + " holds more than one recording", "name the file that 'sonde record' was writing"};
      }
      writer->adopt(*frame, sound_bytes + parser.damaged_bytes());
      sound_bytes += frame->wire_size();
    }
  }
  if (!writer->description() && (writer->sequence() != 0 || parser.damaged_bytes() != 0)) {
    wire::check_version(start, left_at);
    throw SetupError{left_at + " has a damaged description of the device", "start a new recording"};
  }
  return writer;
}

}  // namespace sonde
