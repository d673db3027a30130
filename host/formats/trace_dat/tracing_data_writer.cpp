#include "host/formats/trace_dat/tracing_data_writer.hpp"

#include <fmt/core.h>

#include "host/formats/trace_dat/tracing_data.hpp"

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
