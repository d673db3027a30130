#pragma once

#include "common/base/file.hpp"
#include "daemon/sources/source.hpp"
#include "daemon/sources/tracefs.hpp"

namespace sonde {

class FeedbackGuard;

// One CPU's ring of one ftrace buffer.
class PageRing {
 public:
  // `folder` is the CPU's, under per_cpu.
  PageRing(TraceFolder folder, wire::Stream stream, PageLayout layout);

  int descriptor() const { return pipe_.descriptor(); }
  void drain(Sink& sink, std::uint64_t until_ns, FeedbackGuard* guard = nullptr) {
    while (!drain_some(sink, until_ns, guard)) continue;
  }
  // A few pages, in one commit. False if there may be more to read.
  bool drain_some(Sink& sink, std::uint64_t until_ns, FeedbackGuard* guard = nullptr);
  // Reports the losses that flag no page.
  void flush(Sink& sink);
  void settle(Sink& sink);
  std::size_t pages_since_flush() const { return pages_; }

 private:
  void report_gap_before(Sink& sink, const TracePage& page);
  // How far a counter in `stats` has moved past `reported`.
  std::optional<std::uint64_t> unreported(std::string_view counter, std::uint64_t reported) const;

  void report(Sink& sink, std::string_view counter, std::uint64_t& reported, LossCause cause) const;

  TraceFolder folder_;
  wire::Stream stream_;
  PageLayout layout_;
  File pipe_;
  std::uint64_t flushed_ns_;
  std::uint64_t drained_ns_;  // Everything before this has been read.
  std::uint64_t reported_overrun_ = 0;
  std::uint64_t reported_dropped_ = 0;
  std::uint64_t reported_nested_ = 0;
  std::size_t pages_ = 0;  // Since the last flush.
};

// Those of all CPUs.
std::vector<PageRing> open_page_rings(const TraceFolder& buffer, std::uint16_t index, const PageLayout& layout);

}  // namespace sonde
