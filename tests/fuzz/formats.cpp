// Input: a byte that picks the ABI, then "SYSTEM\nFORMAT", a NUL, printk_formats, a NUL, and a record.
#include <cstdlib>

#include "common/base/text.hpp"
#include "host/decode/ftrace/event_catalog.hpp"
#include "host/decode/ftrace/limits.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sonde;
  if (size == 0) return 0;
  const TargetAbi abi{(data[0] & 1) != 0 ? WordSize::bits64 : WordSize::bits32,
                      (data[0] & 2) != 0 ? std::endian::big : std::endian::little};
  auto rest = as_text({data + 1, size - 1});
  KernelSymbols symbols;
  symbols.add("1000 T _stext\n41410000 T f\n41420000 T _etext\n42424200 t g\t[m]\n");
  EventCatalog catalog{abi, 4096, symbols};
  const auto system = take_until(rest, '\n');
  if (!catalog.add_format(system, take_until(rest, '\0'))) return 0;
  catalog.add_printk_formats(take_until(rest, '\0'));

  const auto& format = *catalog.formats().front();
  const bool compiled = catalog.support_of(format).level != FormatSupport::Level::fields_by_name;
  std::string text;
  catalog.append_text(format, as_bytes(rest), text);
  if (compiled && text.size() > longest_event_text + std::string_view{"<cut>"}.size()) std::abort();
  catalog.visit_fields(format, as_bytes(rest), [](std::string_view, const FieldValue&) {});
  return 0;
}
