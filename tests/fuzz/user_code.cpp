// Input: a JIT compiler's map, a program to identify by its content, and such an identity.
#include <cstdlib>

#include "common/abi/file_identity.hpp"
#include "common/base/text.hpp"
#include "host/code/symbols/jit_names.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sonde;
  const ByteView bytes{data, size};

  JitTable table;
  table.add(as_text(bytes));
  std::optional<JitSymbol> last;
  for (auto lines = as_text(bytes); !lines.empty();) {
    const auto symbol = parse_jit_line(take_until(lines, '\n'));
    if (!symbol) continue;
    const auto found = table.find(symbol->start);
    if (found && (found->start > symbol->start || found->end <= symbol->start)) std::abort();
    last = symbol;
  }
  if (last && table.find(last->end - 1).value_or(JitSymbol{}).name != last->name) std::abort();

  for (const bool use_sections : {false, true}) {
    ContentHasher hasher{ranges_of(bytes), size, use_sections};
    for (std::size_t steps = 1; hasher.step(); ++steps) {
      if (steps > size) std::abort();
    }
    if (!hasher.content()) continue;
    const auto identity = FileIdentity::decode(FileIdentity{1, hasher.content()}.encode());
    if (!identity || identity->content != hasher.content()) std::abort();
  }
  if (FileIdentity::decode(bytes) && !gnu_build_id(bytes).empty()) std::abort();
  return 0;
}
