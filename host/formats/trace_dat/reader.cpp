#include "host/formats/trace_dat/reader.hpp"

#include <algorithm>
#include <vector>

#include "common/abi/trace_page.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "host/formats/merge.hpp"
#include "host/formats/trace_dat/layout.hpp"

namespace sonde {
namespace {

// What the runs of one file share.
struct DatFile {
  DatLayout& layout;
  const EventCatalog& catalog;
  TargetAbi abi;
  const Need& need;
  Skipped& skipped;
  std::uint64_t memory_left = std::uint64_t{1} << 29;  // For the pages that all runs hold at once.
};

// One CPU's events and losses in one buffer of a trace.dat. Holds a few pages at a time.
class DatRun final : public Run {
 public:
  DatRun(DatFile& file, std::uint32_t buffer_index, const DatStream& stream, const DatCpuStats& stats)
      : file_{file},
        buffer_{file.layout.buffers[buffer_index]},
        buffer_index_{buffer_index},
        offset_{stream.offset},
        end_{stream.offset + stream.size},
        unreported_{stats} {
    record_.cpu = stream.cpu;
  }

  const Record* next() override {
    while (losses_.empty()) {
      if (events_.next()) {
        const auto payload = events_.payload();
        const auto time_ns = file_.layout.options.clock.to_ns(events_.time_ns());
        const bool skip = can_skip(time_ns);
        if (time_ns < latest_ns_) ++file_.layout.status.irregular["events out of time order"];
        if (file_.catalog.format_of(payload) == nullptr) ++file_.layout.status.irregular["events without a format"];
        latest_ns_ = time_ns;
        if (skip) {
          ++file_.skipped.events;
          file_.skipped.cover(time_ns, time_ns);
          continue;
        }
        record_.time_ns = time_ns;
        record_.tid = file_.catalog.tid_of(payload);
        record_.body = TraceEvent{payload, buffer_index_};
        return &record_;
      }
      if (finished_) return nullptr;
      if (events_.damaged() && !page_is_cut_) report_damage("damaged pages");
      events_ = {};
      if (!open_page()) finish();
    }
    record_ = losses_.front();
    losses_.erase(losses_.begin());
    return &record_;
  }

 private:
  // The first event after the needed time stays, to hold back any that are out of order behind it.
  bool can_skip(std::uint64_t time_ns) const {
    const TimeRange& time = file_.need.time;
    return file_.need.only_counts || time_ns < time.first_ns || (time_ns > time.last_ns && latest_ns_ > time.last_ns);
  }

  bool open_page() {
    if (unread_pages_.empty()) {
      file_.memory_left += pages_.capacity();
      const bool more = buffer_.compression == DatCompression::none ? read_pages() : read_chunk();
      if (!more || pages_.capacity() > file_.memory_left) pages_ = Bytes{};
      file_.memory_left -= pages_.capacity();
      unread_pages_ = pages_;
      if (unread_pages_.empty()) return more;
    }
    const auto bytes = unread_pages_.first(std::min<std::size_t>(buffer_.page_size, unread_pages_.size()));
    unread_pages_ = unread_pages_.subspan(bytes.size());
    auto page = parse_trace_page(bytes, file_.abi);

    // Of a page that the file ends in, the events before the cut are good.
    const auto header_size = 8 + file_.abi.word_bytes();
    page_is_cut_ = !page && bytes.size() < buffer_.page_size && !file_.layout.status.complete;
    if (page_is_cut_) {
      if (bytes.size() <= header_size) return true;
      page.emplace();
      page->time_ns = load<std::uint64_t>(bytes.data(), file_.abi.byte_order);
      page->events = bytes.subspan(header_size);
    }
    if (!page) {
      report_damage("damaged pages");
      return true;
    }
    if (page->follows_loss) {
      report_loss({StreamKind::events, LossCause::ring_full, latest_ns_, page->missed},
                  file_.layout.options.clock.to_ns(page->time_ns));
      unreported_.overrun -= std::min(unreported_.overrun, page->missed.value_or(0));
    }
    events_ = {*page, file_.abi.byte_order};
    return true;
  }

  bool read_pages() {
    constexpr std::uint32_t read_size = 1 << 16;
    if (offset_ >= end_) return false;
    const std::uint64_t wanted = std::max(1U, read_size / buffer_.page_size) * buffer_.page_size;
    const auto size = std::min(wanted, end_ - offset_);
    if (size > file_.memory_left) {
      report_damage("streams of pages beyond the memory limit");
      return false;
    }
    pages_.resize(static_cast<std::size_t>(size));
    pages_.resize(file_.layout.source.read(offset_, pages_));
    offset_ += size;
    return true;
  }

  bool read_chunk() {
    constexpr std::uint64_t largest_chunk = 1 << 24;  // trace-cmd packs ten pages at a time.
    if (offset_ >= end_) return false;
    SourceCursor in{file_.layout.source, offset_, file_.abi.byte_order};
    if (!chunks_left_) chunks_left_ = in.u32();
    if (in.ok() && chunks_left_ == 0U) return false;
    --*chunks_left_;
    const bool whole =
        read_compressed_block(in, buffer_.compression, std::min(largest_chunk, file_.memory_left), pages_);
    offset_ = in.offset();
    if (!in.ok()) {
      // Its size is wrong, or the file ends in it. Either way no later chunk can be found.
      if (file_.layout.status.complete) report_damage("damaged chunks of pages");
      return false;
    }
    if (!whole) {
      report_damage("damaged chunks of pages");
      pages_.clear();
    }
    return true;
  }

  // The kernel's counters tell of losses that no page is marked for, but not when they happened.
  void finish() {
    finished_ = true;
    for (const auto& [cause, count] : {std::pair{LossCause::ring_full, unreported_.overrun + unreported_.dropped},
                                       std::pair{LossCause::nested_writers, unreported_.commit_overrun}}) {
      if (count != 0) report_loss({StreamKind::events, cause, std::nullopt, count});
    }
  }

  void report_damage(const char* what) {
    ++file_.layout.status.irregular[what];
    report_loss({StreamKind::events, LossCause::damage, std::nullopt, std::nullopt});
  }

  // At `time_ns`, or at the latest event if that is later.
  void report_loss(const Loss& loss, std::uint64_t time_ns = 0) {
    losses_.push_back({std::max(time_ns, latest_ns_.value_or(0)), record_.cpu, std::nullopt, std::nullopt, loss});
  }

  DatFile& file_;
  const DatBuffer& buffer_;
  std::uint32_t buffer_index_;
  std::uint64_t offset_;
  std::uint64_t end_;
  std::optional<std::uint32_t> chunks_left_;
  DatCpuStats unreported_;

  Bytes pages_;
  ByteView unread_pages_;
  PageEvents events_;
  bool page_is_cut_ = false;
  bool finished_ = false;
  std::optional<std::uint64_t> latest_ns_;
  std::vector<Record> losses_;  // To come before the next event.
  Record record_;
};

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

class TraceDatInput final : public Input {
 public:
  explicit TraceDatInput(std::unique_ptr<ByteSource> source)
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
      if (stream->size > room && end == file_size) layout_.status.mark_cut("it ends before its last page");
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
  return std::make_unique<TraceDatInput>(std::move(source));
}

}  // namespace sonde
