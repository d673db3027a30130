#include "host/formats/trace_dat/layout.hpp"

#include <set>
#include <utility>

#include <zlib.h>
#include <zstd.h>

#include "common/abi/target.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace sonde {
namespace {

std::optional<DatCompression> find_dat_compression(std::string_view name) {
  if (name == "none") return DatCompression::none;
  if (name == "zstd") return DatCompression::zstd;
  if (name == "zlib") return DatCompression::zlib;
  return std::nullopt;
}

// "mono", from the list in tracefs's trace_clock.
std::string selected_clock(std::string_view list) {
  take_until(list, '[');
  return std::string{take_until(list, ']')};
}

// Decimal or hexadecimal, and perhaps negative; modulo 2^64.
std::optional<std::uint64_t> parse_time_offset(std::string_view text) {
  text = trim(text);
  const bool negative = text.starts_with('-');
  text.remove_prefix(negative ? 1 : 0);
  const bool hex = text.starts_with("0x");
  const auto size = parse_number<std::uint64_t>(text.substr(hex ? 2 : 0), hex ? 16 : 10);
  return size && negative ? std::optional{0 - *size} : size;
}

// "Linux HOST RELEASE MACHINE"
void read_uname(std::string_view text, Device& device) {
  take_until(text, ' ');
  device.hostname = take_until(text, ' ');
  device.kernel_release = take_until(text, ' ');
  device.arch = trim(text);
}

struct DatInstance {
  std::uint64_t offset = 0;
  std::string name;
};

std::string read_label(SourceCursor& in) { return std::string{text_before_nul(as_bytes(in.text(10)))}; }

std::vector<DatInstance> read_v6_options(SourceCursor& in, DatLayout& layout) {
  const auto order = layout.tracing.preamble().byte_order;
  std::vector<DatInstance> instances;
  for (DatOption id{in.u16()}; id != DatOption::done; id = DatOption{in.u16()}) {
    const auto data = in.text(in.u32());
    if (!in.ok()) break;
    if (id != DatOption::buffer) {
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
  if (label != "flyrecord") return layout.status.mark_cut("a table of pages is missing or damaged");
  DatBuffer buffer{name, "", layout.tracing.preamble().page_size, DatCompression::none, {}};
  for (std::uint32_t cpu = 0; cpu < cpus; ++cpu) {
    const DatStream stream{cpu, in.u64(), in.u64()};
    if (!in.ok()) return layout.status.mark_cut("it ends inside a table of pages");
    buffer.streams.push_back(stream);
  }
  if (layout.options.names_clock) {
    constexpr std::uint64_t longest_list = 1024;
    if (const auto size = in.u64(); size <= longest_list) buffer.clock = selected_clock(in.text(size));
  }
  layout.buffers.push_back(std::move(buffer));
}

constexpr std::uint16_t options_section = 0;
constexpr std::uint16_t pages_section = 3;

constexpr bool is_tracing_part(std::uint16_t id) {
  return id >= static_cast<std::uint16_t>(TracingPart::headers) &&
         id <= static_cast<std::uint16_t>(TracingPart::cmdlines);
}

struct DatSection {
  std::uint16_t id = 0;
  DatCompression compression = DatCompression::none;
  std::uint64_t start = 0;  // Of its content.
  std::uint64_t size = 0;
};

// Version 7 has sections, perhaps compressed, found through a chain of option sections.
class SectionReader {
 public:
  SectionReader(DatLayout& layout, DatCompression compression)
      : layout_{layout}, order_{layout.tracing.preamble().byte_order}, compression_{compression} {}

  void read(std::uint64_t first_section, std::uint64_t first_options) {
    if (!follow_options(first_options)) {
      layout_.status.mark_cut("its table of contents is cut off or damaged");
      search_sections(first_section);
    }
    for (const auto& [part, offset] : parts_) {
      const auto content = content_of(offset, static_cast<std::uint16_t>(part));
      if (content) {
        SourceCursor in{*content, 0, order_};
        layout_.tracing.read(part, in);
        if (in.ok()) continue;
      }
      ++layout_.status.irregular["damaged sections"];
    }
  }

 private:
  std::optional<DatSection> section_at(std::uint64_t offset) {
    SourceCursor in{layout_.source, offset, order_};
    DatSection section;
    section.id = in.u16();
    if ((in.u16() & 1) != 0) section.compression = compression_;
    in.skip(4);  // Its description.
    section.size = in.u64();
    section.start = in.offset();
    return in.ok() ? std::optional{section} : std::nullopt;
  }

  // Null if the section is damaged or of another kind.
  std::unique_ptr<ByteSource> content_of(std::uint64_t offset, std::uint16_t id) {
    const auto section = section_at(offset);
    if (!section || section->id != id) return nullptr;
    SourceCursor in{layout_.source, section->start, order_};
    Bytes content;
    if (section->compression == DatCompression::none) {
      if (section->size > budget_) return nullptr;
      append(content, as_bytes(in.text(section->size)));
    } else if (!read_compressed_block(in, compression_, budget_, content)) {
      return nullptr;
    }
    budget_ -= content.size();
    return in.ok() ? memory_source(std::move(content)) : nullptr;
  }

  bool follow_options(std::uint64_t offset) {
    std::set<std::uint64_t> seen;
    do {
      const auto content = seen.insert(offset).second ? content_of(offset, options_section) : nullptr;
      if (!content) return false;
      SourceCursor in{*content, 0, order_};
      for (DatOption id{in.u16()}; id != DatOption::done; id = DatOption{in.u16()}) {
        const auto size = in.u32();
        SourceCursor option{*content, in.offset(), order_, in.offset() + size};
        in.skip(size);
        if (in.ok()) read_option(id, option);
      }
      in.skip(4);
      offset = in.u64();
      if (!in.ok()) return false;
    } while (offset != 0);
    // trace-cmd links the options that list the pages last of all, so a recording that was killed has none.
    return !layout_.buffers.empty() || layout_.has_latency_text;
  }

  void read_option(DatOption id, SourceCursor& in) {
    if (is_tracing_part(static_cast<std::uint16_t>(id))) {
      parts_[static_cast<TracingPart>(id)] = in.u64();
    } else if (id == DatOption::buffer) {
      read_buffer(in);
    } else if (id == DatOption::latency_text) {
      layout_.has_latency_text = true;
    } else {
      layout_.options.add(id, in.text(in.left()), order_, layout_.device, layout_.status);
    }
  }

  void read_buffer(SourceCursor& in) {
    const auto section = section_at(in.u64());
    DatBuffer buffer{in.name(), in.name(), in.u32(), section ? section->compression : compression_, {}};
    const auto cpus = in.u32();
    for (std::uint32_t i = 0; i < std::min(cpus, most_kernel_cpus) && in.ok(); ++i) {
      buffer.streams.push_back({in.u32(), in.u64(), in.u64()});
    }
    if (!in.ok() || !is_dat_page_size(buffer.page_size) || layout_.buffers.size() == most_dat_buffers) {
      ++layout_.status.irregular["damaged options"];
      return;
    }
    if (section) listed_pages_.insert(section->start);
    layout_.buffers.push_back(std::move(buffer));
  }

  // Without the options, sections can still be found: each follows the one before.
  void search_sections(std::uint64_t offset) {
    const auto file_size = layout_.source.size().value_or(0);
    while (auto section = section_at(offset)) {
      // The size is filled in after the content.
      if (section->size == 0 || section->size > file_size - section->start) section->size = file_size - section->start;
      if (is_tracing_part(section->id)) parts_.emplace(static_cast<TracingPart>(section->id), offset);
      if (section->id == pages_section && !listed_pages_.contains(section->start)) search_streams(*section);
      offset = section->start + section->size;
    }
  }

  // Each CPU's data opens on a page boundary, but only the options tell which CPU's it is.
  void search_streams(const DatSection& section) {
    if (layout_.buffers.size() == most_dat_buffers) return;
    const auto page_size = layout_.tracing.preamble().page_size;
    // trace-cmd writes the top-level buffer first.
    DatBuffer buffer{layout_.buffers.empty() ? "" : "(unknown)", "", page_size, section.compression, {}};
    const auto end = section.start + section.size;
    for (auto offset = section.start; buffer.streams.size() < most_kernel_cpus;) {
      offset += (page_size - offset % page_size) % page_size;
      if (offset >= end) break;
      SourceCursor in{layout_.source, offset, order_, end};
      const auto stream_end =
          section.compression == DatCompression::none ? end_of_rising_pages(in, page_size) : end_of_chunks(in);
      buffer.streams.push_back({std::nullopt, offset, stream_end.value_or(end) - offset});
      offset = stream_end.value_or(end);
    }
    layout_.buffers.push_back(std::move(buffer));
  }

  static std::optional<std::uint64_t> end_of_chunks(SourceCursor& in) {
    for (auto chunks = in.u32(); chunks > 0 && in.ok(); --chunks) in.skip(std::uint64_t{in.u32()} + 4);
    return in.ok() ? std::optional{in.offset()} : std::nullopt;
  }

  static std::optional<std::uint64_t> end_of_rising_pages(SourceCursor& in, std::uint32_t page_size) {
    for (std::uint64_t latest = 0;; in.skip(page_size - 8)) {
      const auto stamp = in.u64();
      if (!in.ok()) return std::nullopt;
      if (stamp < std::exchange(latest, stamp)) return in.offset() - 8;
    }
  }

  DatLayout& layout_;
  std::endian order_;
  DatCompression compression_;
  std::uint64_t budget_ = SourceCursor::largest_block;  // For all sections but those of pages.
  std::map<TracingPart, std::uint64_t> parts_;
  std::set<std::uint64_t> listed_pages_;
};

}  // namespace

bool read_compressed_block(SourceCursor& in, DatCompression compression, std::uint64_t limit, Bytes& into) {
  constexpr std::uint64_t best_ratio = 1 << 15;  // zstd's 128 KiB block of one byte takes four.
  const auto packed_size = in.u32();
  const auto size = in.u32();
  const auto packed = in.text(packed_size);
  if (!in.ok() || size > std::min(limit, packed_size * best_ratio)) return false;
  into.resize(size);
  if (compression == DatCompression::zstd) {
    return ZSTD_decompress(into.data(), into.size(), packed.data(), packed.size()) == size;
  }
  uLongf unpacked = size;
  return compression == DatCompression::zlib &&
         ::uncompress(into.data(), &unpacked, as_bytes(packed).data(), packed_size) == Z_OK && unpacked == size;
}

std::uint64_t DatClock::to_ns(std::uint64_t stamp) const {
  if (multiplier == 0) return stamp + offset_ns;
  // The product takes 96 bits, and 32-bit hosts have no wider type.
  const std::uint64_t low = (stamp & UINT32_MAX) * multiplier;
  const std::uint64_t high = (stamp >> 32) * multiplier;
  return (low >> shift) + (high << (32 - shift)) + offset_ns;
}

void DatOptions::add(DatOption id, std::string_view data, std::endian order, Device& device, ReadStatus& status) {
  const auto text = text_before_nul(as_bytes(data));
  Cursor in{as_bytes(data), order};
  bool whole = true;
  switch (id) {
    case DatOption::date: {
      const auto microseconds = parse_time_offset(text);
      if (microseconds) device.wall_offset_ns = static_cast<std::int64_t>(*microseconds * 1000);
      whole = microseconds.has_value();
      break;
    }
    case DatOption::offset: {
      const auto offset_ns = parse_time_offset(text);
      clock.offset_ns += offset_ns.value_or(0);
      whole = offset_ns.has_value();
      break;
    }
    case DatOption::tsc_to_ns: {
      const auto multiplier = in.u32();
      const auto shift = in.u32();
      whole = in.ok() && shift <= 32;
      if (whole) clock = {multiplier, shift, clock.offset_ns};
      break;
    }
    case DatOption::cpu_count: {
      const auto count = in.u32();
      whole = in.ok() && count <= most_kernel_cpus;
      if (whole) device.cpus = count;
      break;
    }
    case DatOption::cpu_stats:
      return add_stats(text);
    case DatOption::trace_clock:
      names_clock = true;
      device.clock = selected_clock(text);
      return;
    case DatOption::uname:
      return read_uname(text, device);
    case DatOption::version: {
      auto words = text;
      device.recorder = "trace-cmd " + std::string{take_word(words)};
      return;
    }
    case DatOption::time_shift:
      ++status.irregular["tables of corrections to a virtual machine host's clock"];
      return;
    case DatOption::hook:
    case DatOption::process_maps:
    case DatOption::trace_id:
    case DatOption::guest:
      return;  // These do not bear on the events.
    default:
      ++status.irregular["options of unknown type"];
      return;
  }
  if (!whole) ++status.irregular["damaged options"];
}

// An instance's counters follow an option that holds only "Buffer: NAME".
void DatOptions::add_stats(std::string_view text) {
  DatCpuStats* counters = nullptr;
  while (!text.empty()) {
    auto line = take_until(text, '\n');
    const auto key = take_until(line, ':');
    const auto number = parse_number<std::int64_t>(trim(line));
    if (key == "Buffer") stats_buffer_ = trim(line).substr(0, 255);
    if (!number) continue;
    // A 32-bit kernel prints a counter beyond 2^31 as negative.
    const auto count = *number < 0 ? static_cast<std::uint32_t>(*number) : static_cast<std::uint64_t>(*number);
    if (key == "CPU") counters = &stats[{stats_buffer_, static_cast<std::uint32_t>(count)}];
    if (counters == nullptr) continue;
    if (key == "overrun") counters->overrun = count;
    if (key == "commit overrun") counters->commit_overrun = count;
    if (key == "dropped events") counters->dropped = count;
  }
}

// Tracing data, options, then a table of each CPU's pages. An instance has a table of its own.
void read_dat_v6(SourceCursor& in, DatLayout& layout) {
  layout.tracing.read_all(in);
  const auto cpus = in.u32();
  if (!in.ok()) return layout.status.mark_cut("it ends inside its description of events");
  if (cpus > most_kernel_cpus) return layout.status.mark_cut("its count of CPUs is damaged");
  layout.device.cpus = cpus;

  auto label = read_label(in);
  std::vector<DatInstance> instances;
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

void read_dat_v7(SourceCursor& in, DatLayout& layout) {
  const auto name = in.name();
  in.name();  // The library's version.
  const auto first_options = in.u64();
  if (!in.ok()) return layout.status.mark_cut("it ends inside its header");
  const auto compression = find_dat_compression(name);
  if (!compression) {
    throw SetupError{layout.source.name() + " is compressed with '" + printable(name) + "', which sonde cannot unpack",
                     "rewrite it with: trace-cmd convert --compression zstd -i FILE -o NEW"};
  }
  SectionReader{layout, *compression}.read(in.offset(), first_options);
}

}  // namespace sonde
