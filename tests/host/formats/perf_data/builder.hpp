#pragma once

#include <linux/perf_event.h>

#include <map>

#include "host/formats/perf_data/reader.hpp"
#include "tests/host/decode/perf/fields.hpp"

namespace sonde::test {

// A perf.data with one counter, of ID 70, whose samples hold an address, a task and a time.
struct PerfFile {
  explicit PerfFile(std::endian byte_order) : order{byte_order} {}

  Fields fields() const { return Fields{order}; }
  Bytes string(std::string_view text) const { return fields().u32({64}).text(text, 64).bytes; }

  void add(std::uint32_t type, std::uint16_t misc, const Fields& body) {
    append(data, fields().u32({type}).number(misc, 2).number(8 + body.bytes.size(), 2).raw(body.bytes).bytes);
  }
  void add_timed(std::uint32_t type, std::uint16_t misc, Fields body, std::uint64_t time_ns) {
    add(type, misc, body.u32({10, 10}).u64({time_ns}));
  }
  void sample(std::uint64_t time_ns) {
    add(PERF_RECORD_SAMPLE, 2, fields().u64({0x1100}).u32({10, 10}).u64({time_ns}));
  }
  void map(std::string_view path, std::uint64_t inode, std::uint64_t generation, std::uint64_t time_ns) {
    auto body = fields().u32({10, 10}).u64({0x1000, 0x1000, 0}).u32({8, 1}).u64({inode, generation}).u32({5, 2});
    add_timed(PERF_RECORD_MMAP2, 2, body.text(path, 16), time_ns);
  }
  void round() { add(68, 0, fields()); }

  // With exclude_guest and, if asked, sample_id_all.
  Bytes attr() const {
    const std::uint64_t little = 0x100000U | (sample_id_all ? 0x40000U : 0U);
    const std::uint64_t big = 0x80000000000U | (sample_id_all ? 0x200000000000U : 0U);
    auto start = fields().u32({counter_type, 72}).u64({config, 1000, sample_bits, read_format});
    return start.u64({order == std::endian::big ? big : little, 0, 0, 0}).bytes;
  }

  Bytes as_pipe() const {
    PerfFile head{order};
    for (const auto& [id, content] : features) head.add(80, 0, fields().u64({id}).raw(content));
    head.add(64, 0, fields().raw(attr()).u64({70}));
    return fields().u64({magic, 16}).raw(head.data).raw(data).bytes;
  }

  // `long_size` is the recorder's.
  Bytes as_file(std::size_t long_size = 8) const {
    auto file = fields().u64({magic, 104, 88, 112, 88, data_offset, data.size(), 0, 0});
    for (std::size_t first = 0; first < 256; first += 8 * long_size) {
      std::uint64_t word = 0;
      for (const auto& feature : features) {
        if (feature.first >= first && feature.first < first + 8 * long_size) word |= 1ULL << (feature.first - first);
      }
      file.number(word, long_size);
    }
    file.u64({70}).raw(attr()).u64({104, 8}).raw(data);
    auto offset = file.bytes.size() + 16 * features.size();
    for (const auto& feature : features) {
      file.u64({offset, feature.second.size()});
      offset += feature.second.size();
    }
    for (const auto& feature : features) file.raw(feature.second);
    return file.bytes;
  }

  static constexpr std::uint64_t magic = 0x32454c4946524550;
  static constexpr std::size_t data_offset = 200;

  std::endian order;
  std::uint32_t counter_type = PERF_TYPE_HARDWARE;
  std::uint64_t config = 0;
  std::uint64_t sample_bits = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
  std::uint64_t read_format = 0;
  bool sample_id_all = true;
  std::map<std::uint64_t, Bytes> features;
  Bytes data;
};

// An input read to its end. `story` has a word a record: "s5" is a sample at time 5, "m5" a map, "lost3" a loss of 3.
struct PerfReading {
  explicit PerfReading(Bytes bytes) : input{open_perf_data(memory_source(std::move(bytes)))} {
    while (const Record* record = input->next()) {
      if (!story.empty()) story += ' ';
      if (const auto* loss = std::get_if<Loss>(&record->body)) {
        story.append("lost").append(loss->count ? std::to_string(*loss->count) : "?");
        continue;
      }
      if (const auto* map = std::get_if<MapAdded>(&record->body)) {
        maps.push_back({map->synthesized, map->generation, std::string{as_text(map->build_id)}});
        story += 'm';
      } else if (const auto* sample = std::get_if<Sample>(&record->body)) {
        if (!sample->tracepoint.empty() && input->catalog() != nullptr) {
          const EventFormat* format = input->catalog()->format_of(sample->tracepoint);
          if (format != nullptr) input->catalog()->append_text(*format, sample->tracepoint, event_text);
        }
        ++samples;
        story += 's';
      }
      story += std::to_string(record->time_ns);
    }
  }

  using Counts = std::map<std::string, std::uint64_t>;
  const Counts& irregular() const { return input->status().irregular; }

  struct Map {
    bool synthesized = false;
    std::optional<std::uint64_t> generation;
    std::string build_id;
  };
  std::unique_ptr<Input> input;
  std::string story;
  std::string event_text;
  std::vector<Map> maps;
  std::uint64_t samples = 0;
};

}  // namespace sonde::test
