#include "host/formats/perf_data/writer.hpp"

#include <linux/perf_event.h>

#include "common/base/text.hpp"
#include "host/decode/perf/attr.hpp"
#include "host/formats/perf_data/description.hpp"
#include "host/formats/perf_data/records.hpp"

namespace sonde {
namespace {

constexpr std::uint64_t common_sample_fields =
    PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;
constexpr std::uint64_t round_size = 1 << 20;  // perf holds two rounds in memory, to sort them.

// The first size with a clock. perf refuses only attrs that are longer than its own.
constexpr std::size_t written_attr_size = PERF_ATTR_SIZE_VER3;

std::optional<std::int32_t> clock_id_of(const Device& device) {
  PerfAttr attr;
  for (attr.clock_id = 0; attr.clock_id < 16; ++*attr.clock_id) {
    if (clock_name(attr) == device.clock) return attr.clock_id;
  }
  return std::nullopt;
}

void append_attr(TargetBytes& out, const WrittenAttr& attr, const Device& device) {
  // A big-endian compiler allots bit-fields from the top.
  const auto flag = [&](unsigned place) {
    return std::uint64_t{1} << (out.order() == std::endian::big ? 63 - place : place);
  };
  constexpr unsigned mmap = 8, comm = 9, task = 13, sample_id_all = 18, mmap2 = 23, comm_exec = 24, use_clockid = 25,
                     context_switch = 26;
  const auto clock_id = clock_id_of(device);
  std::uint64_t flags = flag(sample_id_all) | (clock_id ? flag(use_clockid) : 0);
  if (attr.id == PerfRecordWriter::side_id) {
    for (const auto place : {mmap, comm, task, mmap2, comm_exec}) flags |= flag(place);
    if (attr.switch_records) flags |= flag(context_switch);
  }
  out.u32(attr.code.type).u32(written_attr_size).u64(attr.code.config).u64(attr.every_event ? 1 : 0);
  out.u64(common_sample_fields | attr.fields).u64(PERF_FORMAT_ID | PERF_FORMAT_LOST).u64(flags);
  out.zeros(32).u64(attr.register_mask).u32(attr.stack_size).i32(clock_id.value_or(0));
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

std::map<PerfFeature, TargetBytes> header_features(const Device& device, const PerfFileFacts& facts) {
  std::map<PerfFeature, TargetBytes> features;
  const auto add = [&](PerfFeature id) -> TargetBytes& {
    return features.try_emplace(id, device.byte_order).first->second;
  };
  if (facts.tracing_data) add(PerfFeature::tracing_data) = *facts.tracing_data;
  if (!facts.build_ids.empty()) append_build_ids(add(PerfFeature::build_ids), facts);
  // Even if empty: by this bit perf finds the word size of a foreign file's list of features.
  append_feature_text(add(PerfFeature::hostname), device.hostname);
  if (!device.kernel_release.empty()) append_feature_text(add(PerfFeature::release), device.kernel_release);
  if (!device.arch.empty()) append_feature_text(add(PerfFeature::arch), device.arch);
  add(PerfFeature::cpus).u32(facts.cpus).u32(facts.cpus);

  auto& names = add(PerfFeature::counter_names).u32(facts.attrs.size()).u32(written_attr_size);
  for (const auto& attr : facts.attrs) {
    append_attr(names, attr, device);
    append_feature_text(names.u32(1), attr.name).u64(attr.id);
  }
  if (device.cache_line_size) {
    // Version 1, and one cache of level 1, whose sets, ways, capacity and CPUs are unknown.
    auto& caches = add(PerfFeature::caches).u32(1).u32(1).u32(1).u32(*device.cache_line_size).u32(0).u32(0);
    for (const auto* text : {"Data", "", ""}) append_feature_text(caches, text);
  }
  add(PerfFeature::sample_times).u64(facts.first_sample_ns).u64(facts.last_sample_ns);
  if (const auto clock_id = clock_id_of(device); clock_id && device.wall_offset_ns) {
    const auto wall_ns = facts.first_sample_ns + static_cast<std::uint64_t>(*device.wall_offset_ns);
    add(PerfFeature::clock_data).u32(1).i32(*clock_id).u64(wall_ns).u64(facts.first_sample_ns);
  }
  return features;
}

// The header, each attr's ID, and the attrs. The records follow.
TargetBytes perf_file_start(const Device& device, const PerfFileFacts& facts, std::uint64_t records_size,
                            std::uint64_t feature_bits) {
  constexpr std::uint64_t magic = 0x32454c4946524550;  // "PERFILE2", in little-endian order.
  constexpr std::uint64_t header_size = 104;
  constexpr std::uint64_t entry_size = written_attr_size + 16;
  const auto attrs_offset = header_size + std::uint64_t{8} * facts.attrs.size();
  const auto attrs_size = entry_size * facts.attrs.size();
  TargetBytes out{device.byte_order};
  out.u64(magic).u64(header_size).u64(entry_size).u64(attrs_offset).u64(attrs_size);
  out.u64(attrs_offset + attrs_size).u64(records_size).zeros(16).u64(feature_bits).zeros(24);
  for (const auto& attr : facts.attrs) out.u64(attr.id);
  for (std::uint64_t id_offset = header_size; const auto& attr : facts.attrs) {
    append_attr(out, attr, device);
    out.u64(std::exchange(id_offset, id_offset + 8)).u64(8);
  }
  return out;
}

}  // namespace

std::uint64_t sample_fields_of(const Sample& sample) {
  std::uint64_t fields = 0;
  if (sample.memory.address) fields |= PERF_SAMPLE_ADDR;
  if (!sample.call_chain.empty()) fields |= PERF_SAMPLE_CALLCHAIN;
  if (!sample.tracepoint.empty()) fields |= PERF_SAMPLE_RAW;
  if (sample.user) fields |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  if (sample.memory.weight) fields |= PERF_SAMPLE_WEIGHT;
  if (sample.memory.source) fields |= PERF_SAMPLE_DATA_SRC;
  return fields;
}

bool PerfRecordWriter::write(const Record& record, const Sample& sample, const WrittenAttr& attr) {
  const auto holds = [&](std::uint64_t field) { return (attr.fields & field) != 0; };
  body_.u64(attr.id).u64(value_of(sample.address.value_or(TargetAddress{})));
  add_task(record).u64(record.time_ns);
  if (holds(PERF_SAMPLE_ADDR)) body_.u64(value_of(sample.memory.address.value_or(TargetAddress{})));
  // Not -1, as in other records: perf report -C indexes a bitmap with it.
  body_.u32(record.cpu.value_or(0)).u32(0).u64(sample.period.value_or(1));
  if (holds(PERF_SAMPLE_CALLCHAIN)) body_.u64(sample.call_chain.size() / 8).bytes(sample.call_chain);
  if (holds(PERF_SAMPLE_RAW))
    body_.u32((4 + sample.tracepoint.size() + 7) / 8 * 8 - 4).bytes(sample.tracepoint).align(8);
  if (holds(PERF_SAMPLE_REGS_USER)) add_user_state(sample.user.value_or(UserState{}));
  if (holds(PERF_SAMPLE_WEIGHT)) body_.u64(sample.memory.weight.value_or(0));
  if (holds(PERF_SAMPLE_DATA_SRC)) body_.u64(sample.memory.source.value_or(0));
  return end_record(PERF_RECORD_SAMPLE, static_cast<unsigned>(sample.mode));
}

void PerfRecordWriter::add_user_state(const UserState& user) {
  if (!user.word_size || user.registers.empty()) {
    body_.u64(PERF_SAMPLE_REGS_ABI_NONE);
  } else {
    body_.u64(user.word_size == WordSize::bits32 ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64);
    body_.bytes(user.registers);
  }
  // As the kernel does, shorten a copy to the room that is left, less that of the sizes and the later fields.
  constexpr std::size_t room = UINT16_MAX / 8 * 8 - 40;
  const auto stack = user.stack.first(std::min(user.stack.size(), room - std::min(room, body_.size())));
  body_.u64((stack.size() + 7) / 8 * 8);
  if (!stack.empty()) body_.bytes(stack).align(8).u64(stack.size());
}

bool PerfRecordWriter::write(const Record& record, const MapAdded& map) {
  constexpr std::uint32_t readable = 1, writable = 2, executable = 4, shared = 1, not_shared = 2;
  unsigned misc = map.kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
  if (!map.executable) misc |= PERF_RECORD_MISC_MMAP_DATA;
  (map.kernel ? body_.i32(-1).i32(0) : add_task(record)).u64(value_of(map.start));
  body_.u64(value_of(map.end) - value_of(map.start)).u64(map.offset);

  const bool by_build_id = !map.build_id.empty() && map.build_id.size() <= longest_build_id;
  const bool identified = !map.kernel && (by_build_id || map.inode);
  if (identified) {
    if (by_build_id) {
      misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
      body_.u8(map.build_id.size()).zeros(3).bytes(map.build_id).zeros(longest_build_id - map.build_id.size());
    } else {
      body_.u32(map.major.value_or(0)).u32(map.minor.value_or(0)).u64(*map.inode).u64(map.generation.value_or(0));
    }
    body_.u32(readable | (map.executable ? executable : writable));
    body_.u32(!map.shared ? 0 : *map.shared ? shared : not_shared);
  }
  body_.name(std::string{map.path}.append(map.anchor)).align(8);
  return end_side_record(identified ? PERF_RECORD_MMAP2 : PERF_RECORD_MMAP, misc, record);
}

bool PerfRecordWriter::write(const Record& record, const ThreadNamed& named) {
  // perf prints a name as it is.
  add_task(record).name(printable(named.name)).align(8);
  return end_side_record(PERF_RECORD_COMM, named.by_exec ? PERF_RECORD_MISC_COMM_EXEC : 0, record);
}

bool PerfRecordWriter::write(const Record& record, const ThreadForked& forked) {
  body_.i32(record.pid.value_or(-1)).i32(forked.parent_pid).i32(record.tid.value_or(-1)).i32(forked.parent_tid);
  body_.u64(record.time_ns);
  return end_side_record(PERF_RECORD_FORK, forked.synthesized ? PERF_RECORD_MISC_FORK_EXEC : 0, record);
}

bool PerfRecordWriter::write(const Record& record, const ThreadExited&) {
  body_.i32(record.pid.value_or(-1)).i32(-1).i32(record.tid.value_or(-1)).i32(-1).u64(record.time_ns);
  return end_side_record(PERF_RECORD_EXIT, 0, record);
}

bool PerfRecordWriter::write(const Record& record, const ThreadResumed&) {
  return end_side_record(PERF_RECORD_SWITCH, 0, record);
}

bool PerfRecordWriter::write(const Record& record, const Loss& loss) {
  if (loss.cause == LossCause::throttled) {
    body_.u64(record.time_ns).u64(side_id).u64(side_id);
    return end_side_record(PERF_RECORD_THROTTLE, 0, record);
  }
  if (loss.cause == LossCause::driver && loss.count) {
    body_.u64(*loss.count);
    return end_side_record(PERF_RECORD_LOST_SAMPLES, 0, record);
  }
  lost_ += loss.count.value_or(0);
  body_.u64(side_id).u64(loss.count.value_or(0));
  return end_side_record(PERF_RECORD_LOST, 0, record);
}

// perf keeps a module's map under a newer one, but drops whichever map holds a kernel symbol that is unregistered.
void PerfRecordWriter::write_module_gone(const Record& record, TargetAddress start) {
  body_.u64(value_of(start)).u32(0).u16(PERF_RECORD_KSYMBOL_TYPE_UNKNOWN).u16(PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER);
  body_.name("").align(8);
  end_side_record(PERF_RECORD_KSYMBOL, 0, record);
}

// perf report's "Total Lost Samples" leaves LOST records out, so perf record ends with their sum, at time 0.
void PerfRecordWriter::write_total_of_losses() {
  if (lost_ == 0) return;
  body_.u64(lost_);
  end_side_record(PERF_RECORD_LOST_SAMPLES, 0, {0, 0, 0, 0, {}});
}

TargetBytes& PerfRecordWriter::add_task(const Record& record) {
  return body_.i32(record.pid.value_or(-1)).i32(record.tid.value_or(-1));
}

bool PerfRecordWriter::end_side_record(std::uint32_t type, unsigned misc, const Record& record) {
  add_task(record).u64(record.time_ns).u32(record.cpu.value_or(UINT32_MAX)).u32(0).u64(side_id);
  return end_record(type, misc);
}

bool PerfRecordWriter::end_record(std::uint32_t type, unsigned misc) {
  const auto size = 8 + body_.size();
  if (size <= UINT16_MAX) {
    header_.clear();
    if (out_.size() - round_start_ >= round_size) {
      round_start_ = out_.size();
      header_.u32(perf_type::finished_round).u16(0).u16(8);
    }
    out_.write(header_.u32(type).u16(misc).u16(size).view());
    out_.write(body_.view());
  }
  body_.clear();
  return size <= UINT16_MAX;
}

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
