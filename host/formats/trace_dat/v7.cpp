// Version 7: sections, perhaps compressed, found through a chain of option sections.
#include <set>
#include <utility>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "host/formats/trace_dat/layout.hpp"

namespace sonde {
namespace {

constexpr std::uint16_t options_section = 0;
constexpr std::uint16_t latency_option = 22;

constexpr bool is_tracing_part(std::uint16_t id) {
  return id >= static_cast<std::uint16_t>(TracingPart::headers) &&
         id <= static_cast<std::uint16_t>(TracingPart::cmdlines);
}

struct Section {
  std::uint16_t id = 0;
  DatCompression compression = DatCompression::none;
  std::uint64_t start = 0;  // Of its content.
  std::uint64_t size = 0;
};

class SectionReader {
 public:
  SectionReader(DatLayout& layout, DatCompression compression)
      : layout_{layout}, order_{layout.tracing.preamble().byte_order}, compression_{compression} {}

  void read(std::uint64_t first_section, std::uint64_t first_options) {
    if (!follow_options(first_options)) {
      layout_.mark_cut("its table of contents is cut off or damaged");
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
  std::optional<Section> section_at(std::uint64_t offset) {
    SourceCursor in{layout_.source, offset, order_};
    Section section;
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
      for (auto id = in.u16(); id != dat_option_done; id = in.u16()) {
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

  void read_option(std::uint16_t id, SourceCursor& in) {
    if (is_tracing_part(id)) {
      parts_[static_cast<TracingPart>(id)] = in.u64();
    } else if (id == dat_option_buffer) {
      read_buffer(in);
    } else if (id == latency_option) {
      layout_.has_latency_text = true;
    } else {
      layout_.options.add(id, in.text(in.left()), order_, layout_.device, layout_.status);
    }
  }

  void read_buffer(SourceCursor& in) {
    const auto section = section_at(in.u64());
    DatBuffer buffer{in.name(), in.name(), in.u32(), section ? section->compression : compression_, {}};
    const auto cpus = in.u32();
    for (std::uint32_t i = 0; i < std::min(cpus, most_dat_cpus) && in.ok(); ++i) {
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
      if (section->id == dat_option_buffer && !listed_pages_.contains(section->start)) search_streams(*section);
      offset = section->start + section->size;
    }
  }

  // Each CPU's data opens on a page boundary, but only the options tell which CPU's it is.
  void search_streams(const Section& section) {
    if (layout_.buffers.size() == most_dat_buffers) return;
    const auto page_size = layout_.tracing.preamble().page_size;
    // trace-cmd writes the top-level buffer first.
    DatBuffer buffer{layout_.buffers.empty() ? "" : "(unknown)", "", page_size, section.compression, {}};
    const auto end = section.start + section.size;
    for (auto offset = section.start; buffer.streams.size() < most_dat_cpus;) {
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

void read_dat_v7(SourceCursor& in, DatLayout& layout) {
  const auto name = in.name();
  in.name();  // The library's version.
  const auto first_options = in.u64();
  if (!in.ok()) return layout.mark_cut("it ends inside its header");
  const auto compression = find_dat_compression(name);
  if (!compression) {
    throw SetupError{layout.source.name() + " is compressed with '" + printable(name) + "', which sonde cannot unpack",
                     "rewrite it with: trace-cmd convert --compression zstd -i FILE -o NEW"};
  }
  SectionReader{layout, *compression}.read(in.offset(), first_options);
}

}  // namespace sonde
