// The content of a file of the host's cache of parts. Each input is tried as it is, and as the payloads of sound
// frames.
#include <cstdlib>

#include "common/abi/target.hpp"
#include "common/wire/archive.hpp"
#include "common/wire/messages.hpp"
#include "host/remote/part_store.hpp"

namespace sonde {
namespace {

void check_part(ByteView content) {
  const auto pieces = parse_part(content, "owner", 0);
  if (!pieces) return;
  for (std::size_t index = 0; const auto& piece : *pieces) {
    if (piece.index != index++ || piece.is_last != (index == pieces->size()) || piece.payload.empty()) std::abort();
  }
}

}  // namespace
}  // namespace sonde

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sonde;
  check_part({data, size});
  Bytes content;
  wire::append_frame(content, wire::encode(wire::Notice{"owner"}));
  for (Cursor in{{data, size}, std::endian::little}; !in.rest().empty();) {
    const std::size_t length = in.u8();
    const auto payload = in.take(std::min(length, in.rest().size()));
    wire::append_frame(content, {wire::PartPiece::type, false, 0, {payload.begin(), payload.end()}});
  }
  check_part(content);
  return 0;
}
