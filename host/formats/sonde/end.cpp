#include "host/formats/sonde/end.hpp"

#include <array>

#include "common/wire/archive.hpp"
#include "host/formats/sonde/frames.hpp"

namespace sonde {
namespace {

// The first such message from `offset` on, unless damage comes before it.
template <class Message>
std::optional<Message> first_message_from(ByteSource& source, std::uint64_t offset) {
  FrameReader frames{source, offset};
  while (const auto frame = frames.next()) {
    if (frames.damaged_bytes() != 0) break;
    if (frame->type == Message::type) return wire::decode<Message>(*frame);
  }
  return std::nullopt;
}

}  // namespace

std::optional<wire::End> find_recording_end(ByteSource& source) {
  std::array<std::uint8_t, 8> last{};
  const auto size = source.size().value_or(0);
  if (size < last.size() || source.read(size - last.size(), last) != last.size()) return std::nullopt;
  const auto index_offset = load<std::uint64_t>(last.data(), std::endian::little);
  if (index_offset >= size || size - index_offset > wire::max_payload_size) return std::nullopt;
  const auto index = first_message_from<wire::Index>(source, index_offset);
  if (!index || index->own_offset != index_offset || index->entries.empty()) return std::nullopt;
  const auto offset = index->entries.back().offset;
  return offset < index_offset ? first_message_from<wire::End>(source, offset) : std::nullopt;
}

}  // namespace sonde
