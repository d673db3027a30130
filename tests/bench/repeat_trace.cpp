// Makes a recording of any length from the pages of a trace.dat, packed and framed as sonded would.
//   repeat_trace IN.dat OUT.sonde ROUNDS [tasks]
// It takes version 6 of the file, which is flat, and only its top-level buffer. With "tasks" it adds task records for
// the trace's forks, execs and exits.
#include <linux/perf_event.h>

#include <algorithm>
#include <cstdio>

#include "common/abi/trace_page.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/wire/archive.hpp"
#include "common/wire/page_codec.hpp"
#include "common/wire/recording_writer.hpp"
#include "host/formats/trace_dat/layout.hpp"

namespace sonde {
namespace {

constexpr std::size_t block_size = 64 << 10;
constexpr std::uint64_t drain_period_ns = 200'000'000;
constexpr std::uint64_t watermark_lag_ns = 100'000'000;
constexpr int delta_bits = EventHeader::delta_bits;

// In sonded's own recording of the mixed load, 6 execs came with 132 maps.
constexpr std::uint64_t maps_of_an_exec = 22;

struct TaskChange {
  std::uint32_t type = 0;  // PERF_RECORD_FORK, COMM or EXIT.
  std::uint64_t time_ns = 0;
  std::uint64_t tid = 0;
  std::uint64_t parent = 0;
};

struct Trace {
  wire::Description description;
  std::vector<wire::Text> texts;
  wire::Scan scan;
  std::vector<std::vector<Bytes>> pages;       // By CPU, without their padding.
  std::vector<std::vector<TaskChange>> tasks;  // By CPU.
  std::uint64_t first_ns = UINT64_MAX;
  std::uint64_t last_ns = 0;
};

void take_texts(const TracingData& tracing, const KernelSymbols& symbols, Trace& trace) {
  for (const EventFormat* format : tracing.catalog->formats()) {
    trace.texts.push_back({wire::TextKind::format, format->system, format->file_text});
  }
  const auto add_in_pieces = [&](wire::TextKind kind, std::string_view rest) {
    while (!rest.empty()) {
      const auto piece = rest.substr(0, std::min(rest.find('\n', block_size), rest.size() - 1) + 1);
      trace.texts.push_back({kind, "", std::string{piece}});
      rest.remove_prefix(piece.size());
    }
  };
  add_in_pieces(wire::TextKind::kallsyms, symbols.listing());
  add_in_pieces(wire::TextKind::printk_formats, tracing.catalog->printk_listing());
  for (const auto& [tid, name] : tracing.thread_names)
    trace.scan.processes.push_back({tid, 0, false, {{tid, name}}, {}});
}

void note_task_change(const PageEvents& event, const EventCatalog& catalog, Trace& trace) {
  const EventFormat* format = catalog.format_of(event.payload());
  if (format == nullptr) return;
  const auto add = [&](std::uint32_t type, const char* tid, const char* parent) {
    const TargetReader fields{event.payload(), trace.description.abi()};
    const auto value = [&](const char* name) { return fields.unsigned_at(format->field(name)->offset, 4).value(); };
    trace.tasks.back().push_back({type, event.time_ns(), value(tid), value(parent)});
  };
  if (format->name == "sched_process_fork") add(PERF_RECORD_FORK, "child_pid", "parent_pid");
  if (format->name == "sched_process_exec") add(PERF_RECORD_COMM, "pid", "pid");
  if (format->name == "sched_process_exit") add(PERF_RECORD_EXIT, "pid", "pid");
}

void read_pages(ByteSource& source, const DatStream& stream, const EventCatalog& catalog, Trace& trace) {
  const auto abi = trace.description.abi();
  trace.tasks.emplace_back();
  auto& pages = trace.pages.emplace_back();
  Bytes bytes(trace.description.page_size);
  for (std::uint64_t at = 0; at < stream.size; at += bytes.size()) {
    if (source.read(stream.offset + at, bytes) != bytes.size()) break;
    const auto page = parse_trace_page(bytes, abi).value();
    pages.emplace_back(bytes.data(), bytes.data() + page.used_size);
    for (PageEvents events{page, abi.byte_order}; events.next();) {
      trace.first_ns = std::min(trace.first_ns, events.time_ns());
      trace.last_ns = std::max(trace.last_ns, events.time_ns());
      note_task_change(events, catalog, trace);
    }
  }
}

Trace read_trace(ByteSource& source) {
  const auto refusal = [&] {
    return SetupError{source.name() + " is no trace.dat of version 6 with events in its top-level buffer",
                      "make one with: trace-cmd convert --file-version 6 --compression none"};
  };
  SourceCursor in{source, 0, std::endian::little};
  const auto preamble = read_tracing_preamble(in);
  if (!preamble || preamble->version != "6") throw refusal();
  KernelSymbols symbols;
  Device device;
  ReadStatus status;
  TracingData tracing{*preamble, symbols, status};
  DatLayout layout{source, tracing, device, status};
  read_dat_v6(in, layout);
  if (!tracing.abi || layout.buffers.empty()) throw refusal();

  Trace trace;
  trace.description.word_size = static_cast<std::uint8_t>(tracing.abi->word_size);
  trace.description.big_endian = preamble->byte_order == std::endian::big;
  trace.description.page_size = preamble->page_size;
  trace.description.cpus = device.cpus.value_or(0);
  trace.description.recorder = "repeat_trace";
  trace.description.buffers = {""};
  trace.description.task_sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
  take_texts(tracing, symbols, trace);
  for (const DatStream& stream : layout.buffers.front().streams) read_pages(source, stream, *tracing.catalog, trace);
  if (trace.first_ns > trace.last_ns) throw refusal();
  return trace;
}

// `shift_ns` is a multiple of 2^27, so that only the second word of an absolute time stamp changes.
void append_shifted(Bytes& out, ByteView page, std::uint64_t shift_ns, TargetAbi abi) {
  const auto order = abi.byte_order;
  const auto word_at = [&](std::size_t at) { return TargetReader{page, abi}.unsigned_at(at, 4).value_or(0); };
  append_unsigned(out, load<std::uint64_t>(page.data(), order) + shift_ns, 8, order);
  std::size_t copied = 8;
  for (std::size_t at = 8 + abi.word_bytes(); at + 8 <= page.size();) {
    const auto type = split_event_header(static_cast<std::uint32_t>(word_at(at)), order).type;
    if (type == 31) {
      append(out, page.subspan(copied, at + 4 - copied));
      append_unsigned(out, word_at(at + 4) + (shift_ns >> delta_bits), 4, order);
      copied = at + 8;
    }
    at += 4 + static_cast<std::size_t>(type >= 30 ? 4 : type == 0 || type == 29 ? word_at(at + 4) : 4 * type);
  }
  append(out, page.subspan(copied));
}

// Every thread is a process of its own, which costs a reader most. Returns how many records it made.
std::uint32_t append_task_records(Bytes& out, const TaskChange& change, std::endian order) {
  using Fields = std::vector<std::pair<std::uint64_t, std::size_t>>;  // Values and their widths.
  const auto add = [&](std::uint32_t type, std::uint16_t misc, const Fields& fields, std::string text) {
    text.resize(text.empty() ? 0 : text.size() / 8 * 8 + 8);
    Bytes body;
    for (const auto& [value, width] : fields) append_unsigned(body, value, width, order);
    append(body, as_bytes(text));
    for (const auto& [value, width] : Fields{{change.tid, 4}, {change.tid, 4}, {change.time_ns, 8}}) {
      append_unsigned(body, value, width, order);
    }
    for (const auto& [value, width] : Fields{{type, 4}, {misc, 2}, {8 + body.size(), 2}}) {
      append_unsigned(out, value, width, order);
    }
    append(out, body);
  };
  const auto tid = change.tid;
  if (change.type != PERF_RECORD_COMM) {
    add(change.type, 0, {{tid, 4}, {change.parent, 4}, {tid, 4}, {change.parent, 4}, {change.time_ns, 8}}, "");
    return 1;
  }
  add(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, {{tid, 4}, {tid, 4}}, "program");
  for (std::uint64_t map = 1; map <= maps_of_an_exec; ++map) {
    // The place and the offset; the device, inode and generation; the protection and flags.
    Fields fields{{tid, 4}, {tid, 4}, {map << 20, 8}, {1 << 16, 8}, {0, 8}};
    fields.insert(fields.end(), {{8, 4}, {1, 4}, {map, 8}, {1, 8}, {5, 4}, {2, 4}});
    add(PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, fields, "/usr/lib/library-" + std::to_string(map) + ".so");
  }
  return 1 + maps_of_an_exec;
}

class Repeater {
 public:
  Repeater(const Trace& trace, const std::string& path) : trace_{trace}, writer_{path} {}

  void write(std::uint64_t rounds) {
    send(wire::encode(trace_.description));
    send(wire::encode(trace_.scan, compressor_));
    send(wire::encode(wire::Started{trace_.first_ns}));
    wire::Texts texts;
    for (std::size_t size = 0; const auto& text : trace_.texts) {
      texts.texts.push_back(text);
      size += text.text.size();
      if (size < block_size && &text != &trace_.texts.back()) continue;
      send(wire::encode(texts, compressor_));
      texts = {};
      size = 0;
    }
    const auto period_ns = (((trace_.last_ns - trace_.first_ns + drain_period_ns) >> delta_bits) + 1) << delta_bits;
    for (std::uint64_t round = 0; round < rounds; ++round) write_round(round * period_ns);
    send(wire::encode(wire::End{trace_.last_ns + (rounds - 1) * period_ns, writer_.totals(), "repeated"}));
    writer_.close();
  }

 private:
  void write_round(std::uint64_t shift_ns) {
    std::vector<std::size_t> next(trace_.pages.size());
    for (auto now_ns = trace_.first_ns; now_ns <= trace_.last_ns;) {
      now_ns += drain_period_ns;
      for (std::uint32_t cpu = 0; cpu < next.size(); ++cpu) {
        for (const auto& pages = trace_.pages[cpu]; next[cpu] < pages.size(); ++next[cpu]) {
          const Bytes& page = pages[next[cpu]];
          if (load<std::uint64_t>(page.data(), abi_.byte_order) > now_ns) break;
          if (raw_.size() + page.size() > block_size) send_block(cpu);
          append_shifted(raw_, page, shift_ns, abi_);
        }
        send_block(cpu);
        send_tasks(cpu, now_ns, shift_ns);
      }
      send(wire::encode(wire::Watermark{now_ns + shift_ns - watermark_lag_ns}));
    }
  }

  void send_block(std::uint32_t cpu) {
    if (raw_.empty()) return;
    wire::Block block;
    block.stream = {StreamKind::events, 0, cpu};
    packer_.split(raw_, block);
    packer_.pack(compressor_, wire::Packing::dense, block);
    if (block.count != 0) send(wire::encode(block));
    raw_.clear();
  }

  // Those of the round that ends at `now_ns`.
  void send_tasks(std::uint32_t cpu, std::uint64_t now_ns, std::uint64_t shift_ns) {
    wire::Block block;
    block.stream = {StreamKind::tasks, 0, cpu};
    Bytes records;
    for (TaskChange change : trace_.tasks[cpu]) {
      if (change.time_ns >= now_ns || change.time_ns < now_ns - drain_period_ns) continue;
      block.last_ns = change.time_ns += shift_ns;
      if (block.count == 0) block.first_ns = change.time_ns;
      block.count += append_task_records(records, change, abi_.byte_order);
    }
    block.data = compressor_.compress(records);
    if (block.count != 0) send(wire::encode(block));
  }

  void send(wire::Frame frame) {
    frame.sequence = writer_.sequence() + 1;
    writer_.write(frame);
  }

  const Trace& trace_;
  TargetAbi abi_ = trace_.description.abi();
  wire::RecordingWriter writer_;
  wire::Compressor compressor_{wire::Effort::dense};
  wire::PagePacker packer_{abi_};
  Bytes raw_;
};

}  // namespace
}  // namespace sonde

int main(int argc, char** argv) {
  using namespace sonde;
  try {
    const bool with_tasks = argc == 5 && std::string_view{argv[4]} == "tasks";
    const auto rounds = argc == 4 || with_tasks ? parse_number<std::uint32_t>(argv[3]).value_or(0) : 0;
    if (rounds == 0) throw SetupError{"wrong arguments", "give IN.dat OUT.sonde ROUNDS [tasks]"};
    Trace trace = read_trace(*open_source(argv[1]));
    if (!with_tasks) trace.tasks.assign(trace.tasks.size(), {});
    Repeater{trace, argv[2]}.write(rounds);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "repeat_trace: %s\n", error.what());
    return 1;
  }
}
