#include "host/formats/trace_dat/tracing_data.hpp"

#include "common/abi/page_layout.hpp"
#include "common/base/text.hpp"

namespace sonde {

std::optional<TracingPreamble> read_tracing_preamble(SourceCursor& in) {
  if (in.text(tracing_data_magic.size()) != tracing_data_magic) return std::nullopt;
  TracingPreamble preamble;
  preamble.version = in.name();
  const auto big_endian = in.u8();
  preamble.byte_order = big_endian != 0 ? std::endian::big : std::endian::little;
  in.set_order(preamble.byte_order);
  in.skip(1);  // The size of the recording program's long.
  preamble.page_size = in.u32();
  return in.ok() && big_endian <= 1 ? std::optional{preamble} : std::nullopt;
}

void TracingData::read(TracingPart part, SourceCursor& in) {
  switch (part) {
    case TracingPart::headers:
      return read_headers(in);
    case TracingPart::ftrace_formats:
      return read_formats("ftrace", in);
    case TracingPart::event_formats:
      for (auto systems = in.u32(); systems > 0 && in.ok(); --systems) read_formats(in.name(), in);
      return;
    case TracingPart::kallsyms:
      return symbols_.add(in.text(in.u32()));
    case TracingPart::printk:
      if (const auto text = in.text(in.u32()); catalog) catalog->add_printk_formats(text);
      return;
    case TracingPart::cmdlines:
      return add_thread_names(in.text(in.u64()));
  }
}

void TracingData::read_all(SourceCursor& in) {
  using Part = TracingPart;
  for (const auto part : {Part::headers, Part::ftrace_formats, Part::event_formats, Part::kallsyms, Part::printk}) {
    read(part, in);
  }
  if (preamble_.version != "0.5") read(Part::cmdlines, in);
}

void TracingData::read_headers(SourceCursor& in) {
  in.name();
  const auto layout = parse_header_page(in.text(in.u64()));
  in.name();
  in.skip(in.u64());  // header_event has never changed in a way that it shows.
  if (!layout) return;
  abi.emplace(layout->word_size, preamble_.byte_order);
  catalog = std::make_unique<EventCatalog>(*abi, preamble_.page_size, symbols_);
}

void TracingData::read_formats(std::string_view system, SourceCursor& in) {
  for (auto count = in.u32(); count > 0 && in.ok(); --count) {
    const auto text = in.text(in.u64());
    if (in.ok() && catalog && !catalog->add_format(system, text)) ++status_.irregular["damaged event formats"];
  }
}

void TracingData::add_thread_names(std::string_view lines) {
  while (!lines.empty()) {
    auto line = take_until(lines, '\n');
    const auto tid = parse_number<std::int32_t>(take_until(line, ' '));
    if (tid && !line.empty() && line != "<...>") thread_names.push_back({*tid, std::string{line}});
  }
}

}  // namespace sonde
