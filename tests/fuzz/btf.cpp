// Input: the text of a format file, a NUL, and BTF, which is read both as the kernel's and as a module's.
#include <algorithm>
#include <cstdlib>

#include "common/abi/btf_enums.hpp"
#include "common/base/text.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sonde;
  auto rest = as_text({data, size});
  const auto format = take_until(rest, '\0');
  parse_enum_lines(format);
  EnumNames names;
  for (const auto name : enum_names_in(format)) names.emplace(name);

  BtfEnums search{names};
  for (int file = 0; file < 2; ++file) {
    search.open([btf = as_bytes(rest)](std::uint64_t offset, std::size_t wanted) {
      if (wanted > BtfEnums::piece_size) std::abort();  // A forged header must not size the daemon's memory.
      const auto piece = btf.subspan(static_cast<std::size_t>(std::min<std::uint64_t>(offset, btf.size())));
      return Bytes{piece.data(), piece.data() + std::min(wanted, piece.size())};
    });
    for (std::size_t pieces = 0; search.read_piece(); ++pieces) {
      if (pieces > size + 4) std::abort();  // Nor its time.
    }
  }
  const auto values = search.values();
  if (values.size() > names.size() || parse_enum_lines(enum_lines(values)) != values) std::abort();
  return 0;
}
