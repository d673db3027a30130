// The input as columns, and then as trace pages, which must survive the codec and be counted as the walker counts them.
#include <algorithm>
#include <cstdlib>

#include "common/abi/trace_page.hpp"
#include "common/wire/page_codec.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sonde;
  if (size == 0) return 0;
  const TargetAbi abi{(data[0] & 1) != 0 ? WordSize::bits64 : WordSize::bits32,
                      (data[0] & 2) != 0 ? std::endian::big : std::endian::little};
  auto input = ByteView{data, size}.subspan(1);
  wire::unpack_block(wire::Codec::columns, input, abi.byte_order);

  static wire::Compressor compressor{wire::Effort::dense};
  wire::PagePacker packer{abi};
  wire::Block block;
  // The first page alone, as a block that is kept open has it.
  const auto first_page = parse_trace_page(input, abi);
  const bool is_parted =
      first_page && first_page->used_size < 16 * 1024 && input.size() <= wire::PagePacker::largest_addition;
  packer.split(is_parted ? input.first(first_page->used_size) : input, block);
  if (is_parted) {
    if (!packer.keep_open()) std::abort();
    packer.split_more(input.subspan(first_page->used_size), block);
  }
  packer.pack(compressor, static_cast<wire::Packing>((data[0] >> 2) % 3), block);
  const auto again = wire::unpack_block(block.codec, block.data, abi.byte_order);
  if (!again || !std::ranges::equal(*again, input)) std::abort();
  while (const auto page = parse_trace_page(input, abi)) {
    for (PageEvents events{*page, abi.byte_order}; events.next();) --block.count;
    input = input.subspan(page->used_size);
  }
  if (block.count != 0) std::abort();
  return 0;
}
