#include "host/formats/trace_dat/run.hpp"

namespace sonde {

DatRun::DatRun(DatFile& file, std::uint32_t buffer_index, const DatStream& stream, const DatCpuStats& stats)
    : file_{file},
      buffer_{file.layout.buffers[buffer_index]},
      buffer_index_{buffer_index},
      offset_{stream.offset},
      end_{stream.offset + stream.size},
      unreported_{stats} {
  record_.cpu = stream.cpu;
}

const Record* DatRun::next() {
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

// The first event after the needed time stays, to hold back any that are out of order behind it.
bool DatRun::can_skip(std::uint64_t time_ns) const {
  const TimeRange& time = file_.need.time;
  return file_.need.only_counts || time_ns < time.first_ns || (time_ns > time.last_ns && latest_ns_ > time.last_ns);
}

bool DatRun::open_page() {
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

bool DatRun::read_pages() {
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

bool DatRun::read_chunk() {
  constexpr std::uint64_t largest_chunk = 1 << 24;  // trace-cmd packs ten pages at a time.
  if (offset_ >= end_) return false;
  SourceCursor in{file_.layout.source, offset_, file_.abi.byte_order};
  if (!chunks_left_) chunks_left_ = in.u32();
  if (in.ok() && chunks_left_ == 0U) return false;
  --*chunks_left_;
  const bool whole = read_compressed_block(in, buffer_.compression, std::min(largest_chunk, file_.memory_left), pages_);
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
void DatRun::finish() {
  finished_ = true;
  for (const auto& [cause, count] : {std::pair{LossCause::ring_full, unreported_.overrun + unreported_.dropped},
                                     std::pair{LossCause::nested_writers, unreported_.commit_overrun}}) {
    if (count != 0) report_loss({StreamKind::events, cause, std::nullopt, count});
  }
}

void DatRun::report_damage(const char* what) {
  ++file_.layout.status.irregular[what];
  report_loss({StreamKind::events, LossCause::damage, std::nullopt, std::nullopt});
}

void DatRun::report_loss(const Loss& loss, std::uint64_t time_ns) {
  losses_.push_back({std::max(time_ns, latest_ns_.value_or(0)), record_.cpu, std::nullopt, std::nullopt, loss});
}

}  // namespace sonde
