// Messages in sound frames, so that no checksum stands between the fuzzer and the decoders.
// The input is a list of: a frame type, flags, a 16-bit little-endian length, and a payload.
#include "common/wire/messages.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>

#include "common/abi/target.hpp"
#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/wire/archive.hpp"
#include "common/wire/control.hpp"
#include "common/wire/snapshots.hpp"
#include "host/commands/replay/replay.hpp"
#include "host/formats/sonde/reader.hpp"
#include "tests/fuzz/scratch_root.hpp"

namespace sonde {
namespace {

enum InputFlag : std::uint8_t {
  pack_block_data = 1,
  pack_payload = 2,
  claim_packed = 4,
  skip_sequence = 8,
  link_type = 16,
};

// Whatever decodes must encode to something that decodes to the same.
template <class Message>
void check_stable(const wire::Frame& frame) {
  const auto message = wire::decode<Message>(frame);
  if (!message) return;
  const auto written = wire::encode(*message);
  const auto again = wire::decode<Message>(written);
  if (!again || wire::encode(*again).payload != written.payload) std::abort();
}

// What a declaration says reaches terminals, so it must be text.
void check_streams(Input& input) {
  while (const Record* record = input.next()) {
    const StreamType* type = nullptr;
    if (const auto* data = std::get_if<StreamData>(&record->body)) type = data->stream;
    if (const auto* loss = std::get_if<Loss>(&record->body)) type = &loss->type();
    if (type == nullptr) continue;
    const auto words = type->name + type->unit + type->units;
    if (type->name.empty() || printable(words) != words) std::abort();
  }
}

// It must end, wherever the index sends it.
void read_window(Input& input) {
  input.need_only({{2'000'000'000, 3'000'000'000}});
  while (input.next() != nullptr) {
  }
}

Bytes recording_from(ByteView bytes) {
  static wire::Compressor compressor{wire::Effort::light};
  Bytes file;
  wire::append_preamble(file);
  std::uint64_t sequence = 0;
  for (Cursor in{bytes, std::endian::little}; in.rest().size() >= 4;) {
    const auto type = in.u8();
    const auto flags = in.u8();
    const std::size_t length = in.u16();
    wire::Frame frame;
    frame.type = static_cast<wire::FrameType>(type + ((flags & link_type) != 0 ? 0x100 : 0));
    append(frame.payload, in.take(std::min(length, in.rest().size())));
    if (auto block = wire::decode<wire::Block>(frame); block && (flags & pack_block_data) != 0) {
      block->data = compressor.compress(block->data);
      if (!block->stacks.empty()) block->stacks = compressor.compress(block->stacks);
      frame = wire::encode(*block);
    }
    if (auto index = wire::decode<wire::Index>(frame)) {
      index->own_offset = file.size();
      frame = wire::encode(*index);
    }
    if ((flags & pack_payload) != 0) frame.payload = compressor.compress(frame.payload);
    frame.compressed = (flags & (pack_payload | claim_packed)) != 0;
    frame.sequence = sequence += (flags & skip_sequence) != 0 ? 2 : 1;
    wire::append_frame(file, frame);

    // The reader does not decode these.
    check_stable<wire::Started>(frame);
    check_stable<wire::PartPiece>(frame);
    check_stable<wire::Index>(frame);
    check_stable<wire::Greeting>(frame);
    check_stable<wire::CallBack>(frame);
    check_stable<wire::Request>(frame);
    check_stable<wire::Resume>(frame);
    check_stable<wire::Acknowledgement>(frame);
    check_stable<wire::Release>(frame);
    check_stable<wire::Stop>(frame);
    check_stable<wire::List>(frame);
    check_stable<wire::EventNames>(frame);
    check_stable<wire::Refusal>(frame);
    check_stable<wire::Fetch>(frame);
    check_stable<wire::FilePiece>(frame);
    check_stable<wire::TakeSnapshot>(frame);
    check_stable<wire::ListSnapshots>(frame);
    check_stable<wire::SnapshotList>(frame);
    check_stable<wire::ReadSnapshot>(frame);
    check_stable<wire::SnapshotPiece>(frame);
    check_stable<wire::RemoveSnapshot>(frame);
  }
  return file;
}

}  // namespace
}  // namespace sonde

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sonde;
  static const ScratchRoot sysroot;
  static const File null = File::open("/dev/null", O_WRONLY);
  const auto file = recording_from({data, size});
  for (const bool json : {false, true}) {
    ReplayOptions options;
    options.json = json;
    options.symbols.sysroots = {sysroot.path};
    Writer out{null.descriptor(), "/dev/null"};
    try {
      replay(*open_recording(memory_source(file)), options, out);
      if (json) check_streams(*open_recording(memory_source(file)));
      if (json) read_window(*open_recording(memory_source(file)));
    } catch (const SetupError&) {
      // A refusal is a right answer.
    }
  }
  return 0;
}
