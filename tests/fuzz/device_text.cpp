// The daemon's parsers of kernel text, of ELF files that any user can map, and of what a host asks for.
#include <algorithm>
#include <cstdlib>

#include "daemon/sources/cpu_list.hpp"
#include "daemon/sources/elf_build_id.hpp"
#include "daemon/sources/free_memory.hpp"
#include "daemon/sources/ftrace/event_selection.hpp"
#include "daemon/sources/ftrace/kprobes.hpp"
#include "daemon/sources/ftrace/saved_settings.hpp"
#include "daemon/sources/kallsyms/kernel_image.hpp"
#include "daemon/sources/proc/proc_scan.hpp"

namespace sonde {
namespace {

void allowing_refusal(const auto& parse) {
  try {
    parse();
  } catch (const SetupError&) {
    // A refusal is a right answer.
  }
}

}  // namespace
}  // namespace sonde

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sonde;
  const ByteView bytes{data, size};
  const auto text = as_text(bytes);

  parse_maps_line(text);
  parse_modules(text);
  if (const auto free = parse_free_memory(text, text, 1); free.for_kernel > free.total) std::abort();
  parse_cpu_list(text.substr(0, 64));  // Eight bytes can name 65,536 CPUs.
  ring_statistic(text, "overrun", WordSize::bits32);
  setting_value("trace_clock", text);
  setting_value("set_event", text);
  allowing_refusal([&] { checked_page_layout(text); });
  allowing_refusal([&] {
    choose_events({{std::string{text.substr(0, 256)}, ""}}, {"irq:softirq_exit", "ftrace:print"});
  });
  allowing_refusal([&] {
    // It must stay one command, within our group.
    const auto line = define_kprobe(text, "sonde").line;
    if (line.find('\n') != std::string::npos || line.find(':') != line.find(":sonde/")) std::abort();
  });

  build_id_in_notes(bytes, std::endian::little);
  build_id_in_notes(bytes, std::endian::big, 8);
  elf_build_id([&](std::uint64_t offset, std::size_t wanted) {
    if (wanted > 32768) std::abort();  // A forged header must not size the daemon's memory.
    const auto rest = bytes.subspan(std::min<std::uint64_t>(offset, size));
    return Bytes{rest.data(), rest.data() + std::min(wanted, rest.size())};
  });
  return 0;
}
