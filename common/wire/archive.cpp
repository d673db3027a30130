#include "common/wire/archive.hpp"

#include <istream>
#include <ostream>

#include <cereal/archives/portable_binary.hpp>

#include "common/wire/control.hpp"
#include "common/wire/messages.hpp"
#include "common/wire/snapshots.hpp"

CEREAL_CLASS_VERSION(sonde::wire::Description, 2)
CEREAL_CLASS_VERSION(sonde::wire::Block, 1)
CEREAL_CLASS_VERSION(sonde::wire::Request, 2)

namespace sonde::wire {
namespace {

class AppendingBuffer final : public std::streambuf {
 public:
  explicit AppendingBuffer(Bytes& out) : out_{out} {}

 private:
  std::streamsize xsputn(const char* text, std::streamsize size) override {
    append(out_, as_bytes({text, static_cast<std::size_t>(size)}));
    return size;
  }
  Bytes& out_;
};

class ViewBuffer final : public std::streambuf {
 public:
  explicit ViewBuffer(ByteView bytes) {
    char* start = const_cast<char*>(as_text(bytes).data());  // Only ever read.
    setg(start, start, start + bytes.size());
  }
};

// Knows how much input is left, for the hook below.
struct BoundedArchive final : cereal::PortableBinaryInputArchive {
  explicit BoundedArchive(std::istream& stream) : PortableBinaryInputArchive{stream}, buffer{*stream.rdbuf()} {}
  std::streambuf& buffer;
};

}  // namespace
}  // namespace sonde::wire

namespace cereal {

// Cereal sizes a container from a length in the input. This runs between reading that length and using it.
inline void epilogue(PortableBinaryInputArchive& archive, const SizeTag<size_type&>& length) {
  const auto left = static_cast<sonde::wire::BoundedArchive&>(archive).buffer.in_avail();
  if (length.size > static_cast<size_type>(left)) throw Exception{"a length exceeds the message"};
}

// An item can take a hundred times more memory than the one byte that the hook above allows for it, so a list of them
// grows only as they are read.
template <class Item>
void load(PortableBinaryInputArchive& archive, std::vector<Item>& items) requires std::is_class_v<Item> {
  size_type count = 0;
  archive(make_size_tag(count));
  while (items.size() < count) archive(items.emplace_back());
}

// Cereal would copy any byte into a bool.
inline void load(PortableBinaryInputArchive& archive, bool& value) {
  std::uint8_t byte = 0;
  archive(byte);
  value = byte != 0;
}

}  // namespace cereal

#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>

namespace sonde::wire {

template <class Message>
Frame encode(const Message& message) {
  using Archive = cereal::PortableBinaryOutputArchive;
  Frame frame;
  frame.type = Message::type;
  // Blocks wait in memory, where a vector that had doubled would waste half.
  if constexpr (std::is_same_v<Message, Block>) frame.payload.reserve(80 + message.data.size() + message.stacks.size());
  AppendingBuffer buffer{frame.payload};
  std::ostream stream{&buffer};
  Archive{stream, Archive::Options::LittleEndian()}(message);
  return frame;
}

template <class Message>
std::optional<Message> decode(const Frame& frame) {
  if (frame.type != Message::type) return std::nullopt;
  const auto unpacked = frame.compressed ? decompress(frame.payload) : std::nullopt;
  if (frame.compressed && !unpacked) return std::nullopt;
  ViewBuffer buffer{unpacked ? *unpacked : frame.payload};
  std::istream stream{&buffer};
  try {
    Message message;
    BoundedArchive{stream}(message);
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
template std::optional<BlockHeader> decode(const Frame&);

}  // namespace sonde::wire
