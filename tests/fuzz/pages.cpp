// Input: a byte that picks the ABI, then a page of an ftrace ring.
#include <cstdlib>

#include "common/abi/trace_page.hpp"
#include "host/decode/ftrace/event_catalog.hpp"

namespace {

// One event of each way of finding its data.
void add_page_formats(sonde::EventCatalog& catalog) {
  const std::string word = "size:4; signed:0;\n";
  catalog.add_format("test", "name: plain\nID: 1\nfield:int common_pid; offset:4; " + word +
                                 "field:__data_loc char[] a; offset:8; " + word +
                                 "field:__rel_loc u16 b[]; offset:12; " + word +
                                 R"(print fmt: "%s %s", __get_str(a), __get_rel_bitmask(b))");
  catalog.add_format("ftrace", "name: bprint\nID: 2\nfield:long ip; offset:8; " + word +
                                   "field:char * fmt; offset:12; " + word + "field:u32 buf[]; offset:16; size:0;\n");
  catalog.add_format("ftrace", "name: kernel_stack\nID: 3\nfield:int size; offset:8; " + word +
                                   "field:unsigned long caller[8]; offset:12; size:32;\n");
  catalog.add_printk_formats("0x1 : \"%c %s %*lld %pS %pM\"\n");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sonde;
  if (size == 0) return 0;
  const TargetAbi abi{(data[0] & 1) != 0 ? WordSize::bits64 : WordSize::bits32,
                      (data[0] & 2) != 0 ? std::endian::big : std::endian::little};
  const auto page = parse_trace_page({data + 1, size - 1}, abi);
  if (!page) return 0;
  const KernelSymbols symbols;
  EventCatalog catalog{abi, 4096, symbols};
  add_page_formats(catalog);

  std::size_t walked = 0;
  for (PageEvents events{*page, abi.byte_order}; events.next();) {
    const auto payload = events.payload();
    walked += 4 + payload.size();
    if (walked > page->events.size()) std::abort();
    const auto* format = catalog.format_of(payload);
    if (format == nullptr) continue;
    std::string text;
    catalog.append_text(*format, payload, text);
    catalog.visit_fields(*format, payload, [](std::string_view, const FieldValue&) {});
  }
  return 0;
}
