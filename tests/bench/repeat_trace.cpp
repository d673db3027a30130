// Makes a recording of any length from the pages of a trace.dat, packed and framed as sonded would.
//   repeat_trace IN.dat OUT.sonde ROUNDS
// It takes version 6 of the file, which is flat, and only its top-level buffer.
#include <algorithm>
#include <cstdio>

#include "common/abi/page_layout.hpp"
#include "common/abi/trace_page.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/wire/archive.hpp"
#include "common/wire/page_codec.hpp"
#include "common/wire/recording_writer.hpp"
#include "host/formats/trace_dat/tracing_data.hpp"

namespace sonde {
namespace {

constexpr std::size_t block_size = 64 << 10;
constexpr std::uint64_t drain_period_ns = 200'000'000;
constexpr std::uint64_t watermark_lag_ns = 100'000'000;
constexpr int delta_bits = 27;

struct Trace {
  wire::Description description;
  std::vector<wire::Text> texts;
  wire::Scan scan;
  std::vector<std::vector<Bytes>> pages;  // By CPU, without their padding.
  std::uint64_t first_ns = UINT64_MAX;
  std::uint64_t last_ns = 0;
};

void read_texts(SourceCursor& in, Trace& trace) {
  const auto read_formats = [&](const std::string& system) {
    for (auto count = in.u32(); count > 0 && in.ok(); --count) {
      trace.texts.push_back({wire::TextKind::format, system, in.text(in.u64())});
    }
  };
  read_formats("ftrace");
  for (auto systems = in.u32(); systems > 0 && in.ok(); --systems) read_formats(in.name());
  for (const auto kind : {wire::TextKind::kallsyms, wire::TextKind::printk_formats}) {
    const auto text = in.text(in.u32());
    for (std::string_view rest = text; !rest.empty();) {
      const auto piece = rest.substr(0, std::min(rest.find('\n', block_size), rest.size() - 1) + 1);
      trace.texts.push_back({kind, "", std::string{piece}});
      rest.remove_prefix(piece.size());
    }
  }
  const auto names = in.text(in.u64());
  for (std::string_view rest = names; !rest.empty();) {
    auto line = take_until(rest, '\n');
    const auto tid = parse_number<std::int32_t>(take_until(line, ' '));
    if (tid) trace.scan.processes.push_back({*tid, 0, false, {{*tid, std::string{line}}}, {}});
  }
}

void read_pages(ByteSource& source, std::uint64_t offset, std::uint64_t size, Trace& trace) {
  const auto abi = trace.description.abi();
  auto& pages = trace.pages.emplace_back();
  Bytes bytes(trace.description.page_size);
  for (std::uint64_t at = 0; at < size && source.read(offset + at, bytes) == bytes.size(); at += bytes.size()) {
    const auto page = parse_trace_page(bytes, abi).value();
    pages.emplace_back(bytes.data(), bytes.data() + page.used_size);
    for (PageEvents events{page, abi.byte_order}; events.next();) {
      trace.first_ns = std::min(trace.first_ns, events.time_ns());
      trace.last_ns = std::max(trace.last_ns, events.time_ns());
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
  Trace trace;
  auto& device = trace.description;
  in.name();
  device.header_page = in.text(in.u64());
  in.name();
  in.skip(in.u64());
  device.word_size = static_cast<std::uint8_t>(parse_header_page(device.header_page).value().word_size);
  device.big_endian = preamble->byte_order == std::endian::big;
  device.page_size = preamble->page_size;
  device.recorder = "repeat_trace";
  device.buffers = {""};
  read_texts(in, trace);
  device.cpus = in.u32();
  if (in.name() != "flyrecord") {
    while (in.u16() != 0) in.skip(in.u32());  // Options.
    in.name();
  }
  for (std::uint32_t cpu = 0; cpu < device.cpus && in.ok(); ++cpu) {
    const auto offset = in.u64();
    read_pages(source, offset, in.u64(), trace);
  }
  if (!in.ok() || trace.first_ns > trace.last_ns) throw refusal();
  return trace;
}

// `shift_ns` is a multiple of 2^27, so that only the second word of an absolute time stamp changes.
void append_shifted(Bytes& out, ByteView page, std::uint64_t shift_ns, TargetAbi abi) {
  const auto order = abi.byte_order;
  const auto word_at = [&](std::size_t at) { return TargetReader{page, abi}.unsigned_at(at, 4).value_or(0); };
  append_unsigned(out, load<std::uint64_t>(page.data(), order) + shift_ns, 8, order);
  std::size_t copied = 8;
  for (std::size_t at = 8 + abi.word_bytes(); at + 8 <= page.size();) {
    const auto type = order == std::endian::big ? word_at(at) >> delta_bits : word_at(at) & 31;
    if (type == 31) {
      append(out, page.subspan(copied, at + 4 - copied));
      append_unsigned(out, word_at(at + 4) + (shift_ns >> delta_bits), 4, order);
      copied = at + 8;
    }
    at += 4 + static_cast<std::size_t>(type >= 30 ? 4 : type == 0 || type == 29 ? word_at(at + 4) : 4 * type);
  }
  append(out, page.subspan(copied));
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
      }
      send(wire::encode(wire::Watermark{now_ns + shift_ns - watermark_lag_ns}));
    }
  }

  void send_block(std::uint32_t cpu) {
    if (raw_.empty()) return;
    wire::Block block;
    block.stream = {StreamKind::events, 0, cpu};
    packer_.split(raw_, block);
    packer_.pack(compressor_, wire::Effort::dense, block);
    if (block.count != 0) send(wire::encode(block));
    raw_.clear();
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
    const auto rounds = argc == 4 ? parse_number<std::uint32_t>(argv[3]).value_or(0) : 0;
    if (rounds == 0) throw SetupError{"wrong arguments", "give IN.dat OUT.sonde ROUNDS"};
    const Trace trace = read_trace(*open_source(argv[1]));
    Repeater{trace, argv[2]}.write(rounds);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "repeat_trace: %s\n", error.what());
    return 1;
  }
}
