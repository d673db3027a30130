// A function's name, as a file or a JIT compiler on the device gave it.
#include "host/output/short_name.hpp"

#include <cstdlib>

#include "common/base/bytes.hpp"
#include "common/base/text.hpp"
#include "host/output/screen.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sonde;
  const auto name = as_text(ByteView{data, size});
  const auto shorter = short_name(name);
  if (shorter.size() > name.size() || shorter.empty() != name.empty()) std::abort();
  const std::size_t width = 3 + size % 40;
  const auto cell = fitted(name, width);
  if (cell.size() > width || printable(cell) != cell) std::abort();
  return 0;
}
