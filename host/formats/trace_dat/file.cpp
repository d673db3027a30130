#include "host/formats/trace_dat/file.hpp"

#include <fmt/core.h>

#include "common/base/text.hpp"
#include "host/formats/trace_dat/tracing_data_writer.hpp"

namespace sonde {
namespace {

enum class DatOption : std::uint16_t { done = 0, cpu_stats = 2, buffer = 3, trace_clock = 4, uname = 5 };

void append_option(TargetBytes& out, DatOption id, const TargetBytes& data) {
  out.u16(static_cast<std::uint16_t>(id)).u32(data.size()).bytes(data.view());
}

void append_text_option(TargetBytes& out, DatOption id, std::string_view text) {
  append_option(out, id, TargetBytes{out.order()}.name(text));
}

// Names stand between spaces, brackets or newlines.
std::string dat_word(std::string_view name) {
  auto word = printable(name.substr(0, 255));
  std::ranges::replace_if(
      word, [](char letter) { return letter == ' ' || letter == '[' || letter == ']'; }, '_');
  return word;
}

std::string clock_list(const Device& device) {
  return "[" + (device.clock.empty() ? "local" : dat_word(device.clock)) + "]\n";
}

// `table_offsets` has one for each buffer.
TargetBytes dat_options(const Device& device, const PageStreams& buffers,
                        const std::map<std::string, std::uint64_t>& table_offsets) {
  TargetBytes out{device.byte_order};
  out.name("options  ");
  for (const auto& [name, streams] : buffers) {
    if (!name.empty()) {
      append_option(out, DatOption::buffer, TargetBytes{out.order()}.u64(table_offsets.at(name)).name(printable(name)));
      append_text_option(out, DatOption::cpu_stats, "\nBuffer: " + printable(name) + "\n");
    }
    for (const auto& [cpu, stream] : streams) {
      append_text_option(
          out, DatOption::cpu_stats,
          fmt::format("CPU: {}\noverrun: {}\nread events: {}\n", cpu, stream.known_missed(), stream.events()));
    }
  }
  append_text_option(out, DatOption::trace_clock, clock_list(device));
  if (!device.arch.empty() || !device.kernel_release.empty()) {
    append_text_option(out, DatOption::uname,
                       fmt::format("Linux {} {} {}", dat_word(device.hostname), dat_word(device.kernel_release),
                                   dat_word(device.arch)));
  }
  return out.u16(static_cast<std::uint16_t>(DatOption::done));
}

struct PageTable {
  TargetBytes bytes;  // Padded, so that the pages can follow.
  std::uint64_t pages_end = 0;
};

PageTable page_table(const Device& device, std::uint32_t cpus, const std::map<std::uint32_t, PageStream>& streams,
                     std::uint64_t offset) {
  constexpr std::string_view label = "flyrecord";
  const auto clock = clock_list(device);
  const std::uint64_t page_size = exported_page_size(device);
  const auto size = label.size() + 1 + std::uint64_t{16} * cpus + 8 + clock.size();
  const auto pages_start = (offset + size + page_size - 1) / page_size * page_size;

  PageTable table{TargetBytes{device.byte_order}, pages_start};
  table.bytes.name(label);
  for (std::uint32_t cpu = 0; cpu < cpus; ++cpu) {
    const auto stream = streams.find(cpu);
    const auto stream_size = stream == streams.end() ? 0 : stream->second.size();
    table.bytes.u64(table.pages_end).u64(stream_size);
    table.pages_end += stream_size;
  }
  table.bytes.u64(clock.size()).text(clock).zeros(static_cast<std::size_t>(pages_start - offset - size));
  return table;
}

}  // namespace

void write_trace_dat_file(const ExportJob& job, const TargetBytes& tracing_data, std::uint32_t cpus,
                          const PageStreams& buffers) {
  const Device& device = job.sources.front().input.device();
  ExportFile out{job.path};
  out.write(tracing_data.view());
  out.write(TargetBytes{device.byte_order}.u32(cpus).view());

  // The options tell where the tables are, but their own size does not depend on that.
  std::map<std::string, std::uint64_t> table_offsets;
  for (const auto& [name, streams] : buffers) table_offsets[name] = 0;
  auto end = out.size() + dat_options(device, buffers, table_offsets).size();
  for (const auto& [name, streams] : buffers) {
    table_offsets[name] = end;
    end = page_table(device, cpus, streams, end).pages_end;
  }
  out.write(dat_options(device, buffers, table_offsets).view());

  for (const auto& [name, streams] : buffers) {
    out.write(page_table(device, cpus, streams, out.size()).bytes.view());
    for (const auto& [cpu, stream] : streams) {
      job.show_progress(fmt::format("writing: {}%", out.size() * 100 / end));
      stream.copy_to(out);
    }
  }
  out.flush();
}

}  // namespace sonde
