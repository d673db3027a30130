// Version 6: tracing data, options, then a table of each CPU's pages. An instance has a table of its own.
#include "common/abi/cursor.hpp"
#include "host/formats/trace_dat/layout.hpp"

namespace sonde {
namespace {

struct Instance {
  std::uint64_t offset = 0;
  std::string name;
};

std::string read_label(SourceCursor& in) { return std::string{text_before_nul(as_bytes(in.text(10)))}; }

std::vector<Instance> read_v6_options(SourceCursor& in, DatLayout& layout) {
  const auto order = layout.tracing.preamble().byte_order;
  std::vector<Instance> instances;
  for (auto id = in.u16(); id != dat_option_done; id = in.u16()) {
    const auto data = in.text(in.u32());
    if (!in.ok()) break;
    if (id != dat_option_buffer) {
      layout.options.add(id, data, order, layout.device, layout.status);
      continue;
    }
    Cursor option{as_bytes(data), order};
    const auto offset = option.u64();
    if (option.ok() && instances.size() + 1 < most_dat_buffers) {
      instances.push_back({offset, std::string{text_before_nul(option.rest())}});
    } else {
      ++layout.status.irregular["damaged options"];
    }
  }
  return instances;
}

void read_cpu_table(SourceCursor& in, std::string_view label, const std::string& name, std::uint32_t cpus,
                    DatLayout& layout) {
  if (label == "latency  ") {
    layout.has_latency_text = true;
    return;
  }
  if (label != "flyrecord") return layout.mark_cut("a table of pages is missing or damaged");
  DatBuffer buffer{name, "", layout.tracing.preamble().page_size, DatCompression::none, {}};
  for (std::uint32_t cpu = 0; cpu < cpus; ++cpu) {
    const DatStream stream{cpu, in.u64(), in.u64()};
    if (!in.ok()) return layout.mark_cut("it ends inside a table of pages");
    buffer.streams.push_back(stream);
  }
  if (layout.options.names_clock) {
    constexpr std::uint64_t longest_list = 1024;
    if (const auto size = in.u64(); size <= longest_list) buffer.clock = selected_clock(in.text(size));
  }
  layout.buffers.push_back(std::move(buffer));
}

}  // namespace

void read_dat_v6(SourceCursor& in, DatLayout& layout) {
  layout.tracing.read_all(in);
  const auto cpus = in.u32();
  if (!in.ok()) return layout.mark_cut("it ends inside its description of events");
  if (cpus > most_dat_cpus) return layout.mark_cut("its count of CPUs is damaged");
  layout.device.cpus = cpus;

  auto label = read_label(in);
  std::vector<Instance> instances;
  if (label == "options  ") {
    instances = read_v6_options(in, layout);
    label = read_label(in);
  }
  read_cpu_table(in, label, "", cpus, layout);
  for (const auto& instance : instances) {
    SourceCursor table{layout.source, instance.offset, layout.tracing.preamble().byte_order};
    read_cpu_table(table, read_label(table), instance.name, cpus, layout);
  }
}

}  // namespace sonde
