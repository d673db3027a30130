#include "host/formats/trace_dat/tracing_data.hpp"

#include <fmt/core.h>

#include "common/abi/trace_page.hpp"
#include "common/base/text.hpp"

namespace sonde {
namespace {

// It describes the pages that we write, which need not be the device's.
std::string header_page_text(std::size_t word_bytes, std::uint32_t page_size) {
  return fmt::format(
      "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
      "\tfield: local_t commit;\toffset:8;\tsize:{};\tsigned:1;\n"
      "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
      "\tfield: char data;\toffset:{};\tsize:{};\tsigned:0;\n",
      word_bytes, 8 + word_bytes, page_size - 8 - word_bytes);
}

constexpr std::string_view header_event_text =
    "# compressed entry header\n\ttype_len    :    5 bits\n\ttime_delta  :   27 bits\n\tarray       :   32 bits\n\n"
    "\tpadding     : type == 29\n\ttime_extend : type == 30\n\ttime_stamp : type == 31\n\tdata max type_len  == 28\n";

void append_formats(TargetBytes& out, const std::vector<const EventFormat*>& formats) {
  out.u32(formats.size());
  for (const auto* format : formats) out.u64(format->file_text.size()).text(format->file_text);
}

}  // namespace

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

bool UsedFormats::use(const EventFormat& format) {
  const auto* first = by_id_.try_emplace(format.id, &format).first->second;
  return first == &format || (first->system == format.system && first->file_text == format.file_text);
}

std::uint32_t exported_page_size(const Device& device) {
  const auto size = device.page_size.value_or(0);
  return std::has_single_bit(size) && size >= 4096 && size <= 65536 ? size : 4096;
}

TargetBytes tracing_data_of(Input& input, UsedFormats formats, const TracingTexts& texts) {
  // trace-cmd looks for a function's exit even where only entries were kept.
  for (const auto* format : input.catalog()->formats()) {
    if (format->system == "ftrace" && format->name.starts_with("funcgraph_")) formats.use(*format);
  }
  std::map<std::string_view, std::vector<const EventFormat*>> systems;
  for (const auto& [id, format] : formats.by_id()) systems[format->system].push_back(format);

  const Device& device = input.device();
  const auto word_bytes = static_cast<std::size_t>(device.word_size.value());
  const auto page_size = exported_page_size(device);
  const auto header_page = header_page_text(word_bytes, page_size);
  TargetBytes out{device.byte_order};
  out.text(tracing_data_magic).name(texts.version).u8(device.byte_order == std::endian::big ? 1 : 0);
  out.u8(word_bytes).u32(page_size);
  out.name("header_page").u64(header_page.size()).text(header_page);
  out.name("header_event").u64(header_event_text.size()).text(header_event_text);

  append_formats(out, systems["ftrace"]);
  systems.erase("ftrace");
  out.u32(systems.size());
  for (const auto& [system, members] : systems) append_formats(out.name(system), members);

  const auto printk = input.catalog()->printk_listing();
  out.u32(texts.kallsyms.size()).text(texts.kallsyms);
  out.u32(printk.size()).text(printk);
  out.u64(texts.cmdlines.size()).text(texts.cmdlines);
  return out;
}

}  // namespace sonde
