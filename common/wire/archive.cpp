#include "common/wire/archive.hpp"

#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>

#include "common/wire/byte_archives.hpp"
#include "common/wire/clocks.hpp"
#include "common/wire/control.hpp"
#include "common/wire/counters.hpp"
#include "common/wire/messages.hpp"
#include "common/wire/snapshots.hpp"

CEREAL_CLASS_VERSION(sonde::wire::Description, 5)
CEREAL_CLASS_VERSION(sonde::wire::Scan, 1)
CEREAL_CLASS_VERSION(sonde::wire::Block, 1)
CEREAL_CLASS_VERSION(sonde::wire::Request, sonde::wire::request_version)
CEREAL_CLASS_VERSION(sonde::wire::Greeting, 1)
CEREAL_CLASS_VERSION(sonde::wire::Fetch, 1)
CEREAL_CLASS_VERSION(sonde::wire::Index, 1)

namespace sonde::wire {

template <class Message>
Frame encode(const Message& message) {
  Frame frame;
  frame.type = Message::type;
  // Blocks wait in memory, where a vector that had doubled would waste half.
  if constexpr (std::is_same_v<Message, Block>) frame.payload.reserve(80 + message.data.size() + message.stacks.size());
  // Cereal notes class versions in a table without a lock, so only one thread may encode. Any may decode.
  ByteOutputArchive{frame.payload}(message);
  return frame;
}

template <class Message>
std::optional<Message> decode(const Frame& frame) {
  if (frame.type != Message::type) return std::nullopt;
  const auto unpacked = frame.compressed ? decompress(frame.payload) : std::nullopt;
  if (frame.compressed && !unpacked) return std::nullopt;
  try {
    Message message;
    ByteInputArchive{unpacked ? *unpacked : frame.payload}(message);
    return message;
  } catch (const cereal::Exception&) {
    return std::nullopt;
  }
}

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a type.
#define SONDE_MESSAGE(Message)           \
  template Frame encode(const Message&); \
  template std::optional<Message> decode(const Frame&)

SONDE_MESSAGE(Description);
SONDE_MESSAGE(Texts);
SONDE_MESSAGE(PartPiece);
SONDE_MESSAGE(Notice);
SONDE_MESSAGE(Scan);
SONDE_MESSAGE(Started);
SONDE_MESSAGE(Block);
SONDE_MESSAGE(Image);
SONDE_MESSAGE(Loss);
SONDE_MESSAGE(Watermark);
SONDE_MESSAGE(End);
SONDE_MESSAGE(Index);
SONDE_MESSAGE(Greeting);
SONDE_MESSAGE(CallBack);
SONDE_MESSAGE(Request);
SONDE_MESSAGE(Resume);
SONDE_MESSAGE(Acknowledgement);
SONDE_MESSAGE(Release);
SONDE_MESSAGE(Stop);
SONDE_MESSAGE(List);
SONDE_MESSAGE(EventNames);
SONDE_MESSAGE(Refusal);
SONDE_MESSAGE(Fetch);
SONDE_MESSAGE(FilePiece);
SONDE_MESSAGE(Snapshot);
SONDE_MESSAGE(TakeSnapshot);
SONDE_MESSAGE(ListSnapshots);
SONDE_MESSAGE(SnapshotList);
SONDE_MESSAGE(ReadSnapshot);
SONDE_MESSAGE(SnapshotPiece);
SONDE_MESSAGE(RemoveSnapshot);
SONDE_MESSAGE(AskPmus);
SONDE_MESSAGE(Pmus);
SONDE_MESSAGE(CountRequest);
SONDE_MESSAGE(Counts);
SONDE_MESSAGE(AskTime);
SONDE_MESSAGE(TimeAnswer);
SONDE_MESSAGE(RoundTrip);
template std::optional<BlockHeader> decode(const Frame&);

}  // namespace sonde::wire
