#include "host/formats/perf_data/file.hpp"

#include <linux/perf_event.h>

#include "common/base/text.hpp"
#include "host/decode/perf/attr.hpp"

namespace sonde {
namespace {

// The first size with a clock. perf refuses only attrs that are longer than its own.
constexpr std::size_t written_attr_size = PERF_ATTR_SIZE_VER3;

enum class HeaderFeature : std::uint8_t {
  tracing_data = 1,
  build_ids = 2,
  hostname = 3,
  release = 4,
  arch = 6,
  cpus = 7,
  source_names = 12,
  caches = 20,
  sample_times = 21,
  clock_data = 29,
};

std::optional<std::int32_t> clock_id_of(const Device& device) {
  PerfAttr attr;
  for (attr.clock_id = 0; attr.clock_id < 16; ++*attr.clock_id) {
    if (clock_name(attr) == device.clock) return attr.clock_id;
  }
  return std::nullopt;
}

void append_attr(TargetBytes& out, const PerfSource& source, const Device& device) {
  // A big-endian compiler allots bit-fields from the top.
  const auto flag = [&](unsigned place) {
    return std::uint64_t{1} << (out.order() == std::endian::big ? 63 - place : place);
  };
  constexpr unsigned mmap = 8, comm = 9, task = 13, sample_id_all = 18, mmap2 = 23, comm_exec = 24, use_clockid = 25,
                     context_switch = 26;
  const auto clock_id = clock_id_of(device);
  std::uint64_t flags = flag(sample_id_all) | (clock_id ? flag(use_clockid) : 0);
  if (source.id == PerfRecordWriter::side_id) {
    for (const auto place : {mmap, comm, task, mmap2, comm_exec}) flags |= flag(place);
    if (source.switch_records) flags |= flag(context_switch);
  }
  out.u32(source.code.type).u32(written_attr_size).u64(source.code.config).u64(source.every_event ? 1 : 0);
  out.u64(common_sample_fields() | source.fields).u64(PERF_FORMAT_ID | PERF_FORMAT_LOST).u64(flags);
  out.zeros(32).u64(source.register_mask).u32(source.stack_size).i32(clock_id.value_or(0));
}

TargetBytes& append_feature_text(TargetBytes& out, std::string_view text) {
  TargetBytes padded{out.order()};
  padded.name(printable(text)).align(8);
  return out.u32(padded.size()).bytes(padded.view());
}

void append_build_ids(TargetBytes& out, const PerfFileFacts& facts) {
  constexpr unsigned misc_has_size = 1 << 15;
  for (const auto& [path, id] : facts.build_ids) {
    if (id.bytes.empty()) continue;
    TargetBytes name{out.order()};
    name.name(path).align(64);
    out.u32(0).u16(misc_has_size | (id.kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER));
    out.u16(36 + name.size()).i32(-1).bytes(id.bytes).zeros(PerfRecordWriter::longest_build_id - id.bytes.size());
    out.u8(id.bytes.size()).zeros(3).bytes(name.view());
  }
}

std::map<HeaderFeature, TargetBytes> header_features(const Device& device, const PerfFileFacts& facts) {
  std::map<HeaderFeature, TargetBytes> features;
  const auto add = [&](HeaderFeature id) -> TargetBytes& {
    return features.try_emplace(id, device.byte_order).first->second;
  };
  if (facts.tracing_data) add(HeaderFeature::tracing_data) = *facts.tracing_data;
  if (!facts.build_ids.empty()) append_build_ids(add(HeaderFeature::build_ids), facts);
  // Even if empty: by this bit perf finds the word size of a foreign file's list of features.
  append_feature_text(add(HeaderFeature::hostname), device.hostname);
  if (!device.kernel_release.empty()) append_feature_text(add(HeaderFeature::release), device.kernel_release);
  if (!device.arch.empty()) append_feature_text(add(HeaderFeature::arch), device.arch);
  add(HeaderFeature::cpus).u32(facts.cpus).u32(facts.cpus);

  auto& names = add(HeaderFeature::source_names).u32(facts.sources.size()).u32(written_attr_size);
  for (const auto& source : facts.sources) {
    append_attr(names, source, device);
    append_feature_text(names.u32(1), source.name).u64(source.id);
  }
  if (device.cache_line_size) {
    // Version 1, and one cache of level 1, whose sets, ways, capacity and CPUs are unknown.
    auto& caches = add(HeaderFeature::caches).u32(1).u32(1).u32(1).u32(*device.cache_line_size).u32(0).u32(0);
    for (const auto* text : {"Data", "", ""}) append_feature_text(caches, text);
  }
  add(HeaderFeature::sample_times).u64(facts.first_sample_ns).u64(facts.last_sample_ns);
  if (const auto clock_id = clock_id_of(device); clock_id && device.wall_offset_ns) {
    const auto wall_ns = facts.first_sample_ns + static_cast<std::uint64_t>(*device.wall_offset_ns);
    add(HeaderFeature::clock_data).u32(1).i32(*clock_id).u64(wall_ns).u64(facts.first_sample_ns);
  }
  return features;
}

// The header, each source's ID, and the attrs. The records follow.
TargetBytes perf_file_start(const Device& device, const PerfFileFacts& facts, std::uint64_t records_size,
                            std::uint64_t feature_bits) {
  constexpr std::uint64_t magic = 0x32454c4946524550;  // "PERFILE2", in little-endian order.
  constexpr std::uint64_t header_size = 104;
  constexpr std::uint64_t entry_size = written_attr_size + 16;
  const auto attrs_offset = header_size + std::uint64_t{8} * facts.sources.size();
  const auto attrs_size = entry_size * facts.sources.size();
  TargetBytes out{device.byte_order};
  out.u64(magic).u64(header_size).u64(entry_size).u64(attrs_offset).u64(attrs_size);
  out.u64(attrs_offset + attrs_size).u64(records_size).zeros(16).u64(feature_bits).zeros(24);
  for (const auto& source : facts.sources) out.u64(source.id);
  for (std::uint64_t id_offset = header_size; const auto& source : facts.sources) {
    append_attr(out, source, device);
    out.u64(std::exchange(id_offset, id_offset + 8)).u64(8);
  }
  return out;
}

}  // namespace

void write_perf_data_file(const ExportJob& job, const PerfFileFacts& facts, ExportFile& records) {
  const Device& device = job.sources.front().input.device();
  const auto features = header_features(device, facts);
  std::uint64_t feature_bits = 0;
  for (const auto& [id, data] : features) feature_bits |= std::uint64_t{1} << static_cast<unsigned>(id);

  ExportFile out{job.path};
  out.write(perf_file_start(device, facts, records.size(), feature_bits).view());
  constexpr std::uint64_t step = 1 << 24;
  for (std::uint64_t done = 0; done < records.size(); done += step) {
    job.show_progress("writing: " + std::to_string(done * 100 / records.size()) + "%");
    out.copy(records, done, std::min(step, records.size() - done));
  }
  TargetBytes table{device.byte_order};
  for (auto offset = out.size() + 16 * features.size(); const auto& [id, data] : features) {
    table.u64(std::exchange(offset, offset + data.size())).u64(data.size());
  }
  out.write(table.view());
  for (const auto& [id, data] : features) out.write(data.view());
  out.flush();
}

}  // namespace sonde
