#include "host/formats/trace_dat/reader.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "host/formats/trace_dat/run.hpp"

namespace sonde {
namespace {

SetupError damaged_header(const ByteSource& source) {
  return {"the header of " + source.name() + " is cut or damaged", "copy the trace.dat again, or record it again"};
}

TracingPreamble read_dat_preamble(SourceCursor& in, const ByteSource& source) {
  const auto preamble = read_tracing_preamble(in);
  if (preamble && preamble->version != "6" && preamble->version != "7") {
    throw SetupError{
        source.name() + " is a trace.dat of version " + printable(preamble->version) + ", and sonde reads 6 and 7",
        "rewrite it with the trace-cmd that made it: trace-cmd convert --file-version 7 -i FILE -o NEW"};
  }
  if (!preamble || !is_dat_page_size(preamble->page_size)) throw damaged_header(source);
  return *preamble;
}

class TraceDat final : public Input {
 public:
  explicit TraceDat(std::unique_ptr<ByteSource> source)
      : source_{seekable(std::move(source))},
        header_{*source_, 0, std::endian::little},
        tracing_{read_dat_preamble(header_, *source_), kernel_symbols_, status_},
        layout_{*source_, tracing_, device_, status_} {
    status_.complete = true;
    (tracing_.preamble().version == "6" ? read_dat_v6 : read_dat_v7)(header_, layout_);
    if (layout_.has_latency_text && layout_.buffers.empty()) {
      throw SetupError{source_->name() + " holds a latency tracer's text, not events",
                       "read it with: trace-cmd report -i FILE"};
    }
    if (!tracing_.abi) throw damaged_header(*source_);
    if (layout_.has_latency_text) ++status_.irregular["buffers that hold a latency tracer's text"];
    catalog_ = std::move(tracing_.catalog);
    file_.emplace(DatFile{layout_, *catalog_, *tracing_.abi, need_, skipped_});
    describe_device();
    bound_streams();
    add_runs();
  }

  std::string_view format_name() const override { return "trace.dat"; }

  const Record* next() override {
    if (names_given_ == tracing_.thread_names.size()) return merge_.next();
    const auto& thread = tracing_.thread_names[names_given_++];
    name_record_.tid = thread.tid;
    name_record_.body = ThreadNamed{thread.name};
    return &name_record_;
  }

 private:
  void describe_device() {
    device_.word_size = tracing_.abi->word_size;
    device_.byte_order = tracing_.abi->byte_order;
    device_.page_size = tracing_.preamble().page_size;
    if (device_.recorder.empty()) device_.recorder = "trace-cmd";
    const auto& clock = layout_.options.clock;
    if (auto& wall = device_.wall_offset_ns) {
      wall = static_cast<std::int64_t>(static_cast<std::uint64_t>(*wall) - clock.offset_ns);
    }

    std::string used_clock;
    for (const auto& buffer : layout_.buffers) {
      device_.buffers.push_back(buffer.name);
      if (buffer.clock.empty() || std::ranges::none_of(buffer.streams, &DatStream::size)) continue;
      if (used_clock.empty()) device_.clock = used_clock = buffer.clock;
      if (buffer.clock != used_clock) ++status_.irregular["buffers on another clock than the first"];
    }
    for (const std::string_view ticks : {"counter", "uptime", "x86-tsc", "ppc-tb"}) {
      if (device_.clock != ticks || clock.multiplier != 0) continue;
      status_.notices.push_back("times are ticks of the '" + device_.clock + "' clock, not nanoseconds");
    }
  }

  // A damaged table must not make one stream read another's pages.
  void bound_streams() {
    std::vector<DatStream*> streams;
    for (auto& buffer : layout_.buffers) {
      for (auto& stream : buffer.streams) {
        if (stream.size != 0) streams.push_back(&stream);
      }
    }
    std::ranges::stable_sort(streams, std::ranges::greater{}, &DatStream::offset);
    const auto file_size = source_->size().value_or(0);
    auto end = file_size;
    for (auto* stream : streams) {
      const auto room = end - std::min(stream->offset, end);
      if (stream->size > room && end == file_size) layout_.mark_cut("it ends before its last page");
      if (stream->size > room && end != file_size) ++status_.irregular["streams of pages that overlap another"];
      stream->size = std::min(stream->size, room);
      end -= room;
    }
  }

  void add_runs() {
    for (std::uint32_t index = 0; index < layout_.buffers.size(); ++index) {
      const auto& buffer = layout_.buffers[index];
      for (const auto& stream : buffer.streams) {
        const auto stats = layout_.options.stats.extract({buffer.name, stream.cpu.value_or(UINT32_MAX)});
        if (stream.size == 0 && !stats) continue;
        merge_.add(std::make_unique<DatRun>(*file_, index, stream, stats ? stats.mapped() : DatCpuStats{}), 0);
      }
    }
  }

  std::unique_ptr<ByteSource> source_;
  SourceCursor header_;
  TracingData tracing_;
  DatLayout layout_;
  std::optional<DatFile> file_;
  Merge merge_;
  std::size_t names_given_ = 0;
  Record name_record_;
};

}  // namespace

std::unique_ptr<Input> open_trace_dat(std::unique_ptr<ByteSource> source) {
  return std::make_unique<TraceDat>(std::move(source));
}

}  // namespace sonde
