// The input as a block of stack differences. What it decodes to must survive the encoder too.
#include <algorithm>
#include <array>
#include <cstdlib>

#include "common/wire/stack_codec.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sonde;
  if (size == 0) return 0;
  constexpr std::array<std::size_t, 4> stack_sizes{0, 64, 1000, 8192};
  const wire::StackShape shape{std::size_t{8} * (data[0] / 4), stack_sizes[data[0] % 4]};
  const auto input = ByteView{data, size}.subspan(1);

  wire::StackEncoder encoder{shape, 2};
  Bytes room(shape.encoded_bound());
  Bytes block;
  for (wire::StackDecoder decoder{shape, input}; const auto copy = decoder.next();) {
    const auto arbitrary = input[block.size() % input.size()];
    const auto used = encoder.encode(arbitrary % 3U, std::uint64_t{arbitrary} * arbitrary, *copy, room.data());
    append(block, ByteView{room}.first(used));
  }
  wire::StackDecoder again{shape, block};
  for (wire::StackDecoder decoder{shape, input}; const auto copy = decoder.next();) {
    const auto same = again.next();
    if (!same || !std::ranges::equal(same->stack, copy->stack)) std::abort();
    if (!std::ranges::equal(same->registers, copy->registers)) std::abort();
  }
  return 0;
}
