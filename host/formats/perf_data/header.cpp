#include "host/formats/perf_data/header.hpp"

#include "common/base/error.hpp"
#include "host/formats/source_cursor.hpp"

namespace sonde {
namespace {

constexpr std::uint64_t perf_header_without_features = 72;
constexpr std::uint64_t perf_header_with_features = 104;
constexpr std::uint64_t largest_perf_struct = 4096;  // The kernel's limit for an attr.
constexpr std::uint64_t perf_section_size = 16;

struct PerfSection {
  explicit PerfSection(SourceCursor& in) : offset{in.u64()}, size{in.u64()} {}
  bool fits(const ByteSource& source) const {
    const auto end = source.size().value_or(0);
    return offset <= end && size <= end - offset;
  }
  // Nothing if it does not fit the file or `limit`.
  std::optional<std::string> read(ByteSource& source, std::uint64_t limit) const {
    if (!fits(source) || size > limit) return std::nullopt;
    return SourceCursor{source, offset, std::endian::little}.text(size);
  }

  std::uint64_t offset;
  std::uint64_t size;
};

SetupError damaged_perf_header(const ByteSource& source) {
  return {"the header of " + source.name() + " is cut or damaged", "copy the perf.data again, or record it again"};
}

void read_perf_attrs(ByteSource& source, PerfSection table, std::uint64_t entry_size, PerfDescription& description) {
  if (entry_size < PerfAttr::first_size + perf_section_size || entry_size > largest_perf_struct + perf_section_size) {
    throw damaged_perf_header(source);
  }
  SourceCursor in{source, table.offset, description.byte_order()};
  std::uint64_t room_for_ids = 8 * PerfAttrTable::most_ids;
  for (auto count = std::min<std::uint64_t>(table.size / entry_size, PerfAttrTable::most_attrs); count > 0; --count) {
    const auto attr = in.text(entry_size - perf_section_size);
    const auto ids = PerfSection{in}.read(source, room_for_ids);
    if (!in.ok()) break;
    if (ids) room_for_ids -= ids->size();
    if (!ids) ++description.status().irregular["damaged or excess counter IDs"];
    description.add_attr(as_bytes(attr), ids ? as_bytes(*ids) : ByteView{});
  }
  const auto read = description.attrs.attrs().size();
  if (read == 0) throw damaged_perf_header(source);
  if (read < table.size / entry_size) ++description.status().irregular["damaged or excess counters"];
}

void read_perf_event_types(ByteSource& source, PerfSection table, PerfDescription& description) {
  constexpr std::size_t entry_size = 72;
  const auto entries = table.read(source, entry_size * PerfAttrTable::most_attrs).value_or("");
  for (auto rest = as_bytes(entries); rest.size() >= entry_size; rest = rest.subspan(entry_size)) {
    description.add_event_type(rest.first(entry_size));
  }
}

// The bitmap is an array of the recorder's longs, whose size the file does not tell and which matters on big-endian.
// The first 32 features are the common ones, so they show which half of the first 64 bits is the low one.
std::vector<std::uint64_t> read_perf_feature_bitmap(SourceCursor& in, std::endian order) {
  std::array<std::uint32_t, 8> words{};
  for (auto& word : words) word = in.u32();
  const bool halves_swapped = order == std::endian::big && std::popcount(words[1]) >= std::popcount(words[0]);
  std::vector<std::uint64_t> features;
  for (std::size_t bit = 0; bit < 32 * words.size(); ++bit) {
    if (((words[(bit / 32) ^ (halves_swapped ? 1U : 0U)] >> (bit % 32)) & 1U) != 0) features.push_back(bit);
  }
  return features;
}

void read_perf_features(ByteSource& source, std::uint64_t table_offset, const std::vector<std::uint64_t>& features,
                        PerfDescription& description) {
  SourceCursor in{source, table_offset, description.byte_order()};
  for (const auto id : features) {
    const PerfSection section{in};
    if (!in.ok() || !section.fits(source)) {
      description.mark_cut("it ends inside the description that follows its records");
    } else if (description.wants_feature(id)) {
      const auto data = section.read(source, PerfFramer::largest_record);
      if (data) description.add_feature(id, as_bytes(*data));
      if (!data) ++description.status().irregular["damaged header features"];
    }
  }
}

}  // namespace

// Version 1's magic is the same in both byte orders, so the header's size decides.
PerfDataStart read_perf_data_start(ByteSource& source) {
  std::array<std::uint8_t, PerfDataStart::pipe_header_size> bytes{};
  if (source.read(0, bytes) != bytes.size()) throw damaged_perf_header(source);
  for (const auto order : {std::endian::little, std::endian::big}) {
    const PerfDataStart start{order, load<std::uint64_t>(&bytes[8], order)};
    const bool is_file = start.header_size >= perf_header_without_features && start.header_size <= largest_perf_struct;
    if (start.is_pipe() || is_file) return start;
  }
  throw damaged_perf_header(source);
}

PerfDataRange read_perf_data_header(ByteSource& source, const PerfDataStart& start, PerfDescription& description) {
  if (start.is_pipe()) return {start.byte_order, start.header_size, std::nullopt};
  SourceCursor in{source, PerfDataStart::pipe_header_size, start.byte_order};
  const auto attr_entry_size = in.u64();
  const PerfSection attrs{in};
  const PerfSection data{in};
  const PerfSection event_types{in};
  std::vector<std::uint64_t> features;
  if (start.header_size >= perf_header_with_features) features = read_perf_feature_bitmap(in, start.byte_order);
  if (!in.ok()) throw damaged_perf_header(source);
  read_perf_attrs(source, attrs, attr_entry_size, description);
  read_perf_event_types(source, event_types, description);

  // The size is filled in, and the features are written, only when the recorder ends well.
  if (data.size != 0 && data.fits(source)) {
    read_perf_features(source, data.offset + data.size, features, description);
    return {start.byte_order, data.offset, data.size};
  }
  description.mark_cut(data.size == 0 ? "its recorder did not finish it" : "it ends before its last record");
  return {start.byte_order, std::min(data.offset, source.size().value_or(0)), std::nullopt};
}

}  // namespace sonde
