// The text of a key file.
#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "common/base/bytes.hpp"
#include "common/base/error.hpp"
#include "common/link/trust.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sonde;
  std::string text{as_text({data, size})};
  try {
    const auto key = parse_key(text, "fuzz");
    std::ranges::transform(text, text.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
    if (text.find(to_hex(key.secret)) == std::string::npos) std::abort();  // No byte of a key is made up.
  } catch (const SetupError&) {
    // A refusal is a right answer.
  }
  return 0;
}
