// Input: the name of a symbol. libiberty parses it, within our bounds on size and time.
#include <cstdlib>

#include "host/code/symbols/demangle.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (sonde::demangled({reinterpret_cast<const char*>(data), size}).size() > size + (1 << 16)) std::abort();
  return 0;
}
