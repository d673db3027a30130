#include "daemon/sources/ftrace/page_ring.hpp"

#include <fcntl.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "common/abi/trace_page.hpp"
#include "common/base/text.hpp"
#include "daemon/sources/clock.hpp"
#include "daemon/sources/ftrace/feedback_guard.hpp"

namespace sonde {

PageRing::PageRing(TraceFolder folder, wire::Stream stream, PageLayout layout)
    : folder_{std::move(folder)},
      stream_{stream},
      layout_{layout},
      pipe_{File::open(folder_.path("trace_pipe_raw"), O_RDONLY | O_NONBLOCK)},
      flushed_ns_{now_ns()},
      drained_ns_{flushed_ns_} {}

std::optional<std::uint64_t> PageRing::unreported(std::string_view counter, std::uint64_t reported) const {
  const auto word_size = layout_.word_size;
  const auto total = ring_statistic(folder_.try_read("stats").value_or(""), counter, word_size);
  if (!total) return std::nullopt;
  return (*total - reported) & (word_size == WordSize::bits32 ? UINT32_MAX : UINT64_MAX);
}

// A read gives one page however much it asks for, but readv gives one for each piece. That saves the calls, and the
// events that they would cause.
bool PageRing::drain_some(Sink& sink, std::uint64_t until_ns, FeedbackGuard* guard) {
  constexpr std::size_t batch_size = 32 * 1024;  // Half of a block.
  const std::size_t page_size = layout_.page_size;
  std::array<iovec, 8> pieces{};
  const auto count = std::clamp<std::size_t>(batch_size / page_size, 1, pieces.size());
  const auto room = sink.reserve(stream_, count * page_size);
  for (std::size_t index = 0; index < count; ++index) pieces[index] = {&room[index * page_size], page_size};
  const auto result = ::readv(pipe_.descriptor(), pieces.data(), static_cast<int>(count));
  if (result < 0 && errno == EINTR) return false;
  // An empty ring gives EAGAIN, and a CPU that was never online ENODEV.
  bool is_damaged = result < 0 && errno != EAGAIN && errno != ENODEV;
  const auto size = static_cast<std::size_t>(std::max<ssize_t>(result, 0));

  std::size_t used = 0;
  for (std::size_t start = 0; start < size; start += page_size) {
    const auto bytes = room.subspan(start, std::min(page_size, size - start));
    const auto page = parse_trace_page(bytes, {layout_.word_size, std::endian::native});
    is_damaged = is_damaged || !page;
    if (!page) continue;
    if (page->follows_loss) report_gap_before(sink, *page);
    if (guard != nullptr) guard->note(*page);
    ++pages_;
    if (used != start) std::memmove(&room[used], bytes.data(), page->used_size);
    used += page->used_size;
    if (!is_damaged) drained_ns_ = std::max(drained_ns_, page->time_ns);
  }
  if (used != 0) sink.commit(used);
  if (is_damaged) sink.lose({stream_, LossCause::damage, drained_ns_, now_ns(), std::nullopt});
  // A busy CPU never runs dry.
  if (size == room.size() && !is_damaged) return drained_ns_ > until_ns;
  drained_ns_ = std::max(drained_ns_, until_ns);
  return true;
}

// A full page has no room for its count, but the ring's total has it. That total may already include the next gap, so
// it caps the next page's count too, and the sum stays exact.
void PageRing::report_gap_before(Sink& sink, const TracePage& page) {
  auto count = unreported("overrun", reported_overrun_);
  if (page.missed) count = std::min(count.value_or(UINT64_MAX), *page.missed);
  reported_overrun_ += count.value_or(0);
  sink.lose({stream_, LossCause::ring_full, std::min(drained_ns_, page.time_ns), page.time_ns, count});
}

void PageRing::report(Sink& sink, std::string_view counter, std::uint64_t& reported, LossCause cause) const {
  const auto count = unreported(counter, reported).value_or(0);
  if (count != 0) sink.lose({stream_, cause, flushed_ns_, now_ns(), count});
  reported += count;
}

// Such a loss needs a full ring, and the smallest has two pages beside the reader's.
void PageRing::flush(Sink& sink) {
  if (std::exchange(pages_, 0) >= 3) report(sink, "commit overrun", reported_nested_, LossCause::nested_writers);
  flushed_ns_ = drained_ns_;
}

void PageRing::settle(Sink& sink) {
  report(sink, "overrun", reported_overrun_, LossCause::ring_full);
  report(sink, "dropped events", reported_dropped_, LossCause::ring_full);
  report(sink, "commit overrun", reported_nested_, LossCause::nested_writers);
}

std::vector<PageRing> open_page_rings(const TraceFolder& buffer, std::uint16_t index, const PageLayout& layout) {
  std::vector<PageRing> rings;
  for (const auto& name : list_folder(buffer.path("per_cpu"))) {
    const auto cpu = parse_number<std::uint32_t>(name.substr(std::string_view{"cpu"}.size())).value();
    rings.emplace_back(TraceFolder{buffer.path("per_cpu/" + name)}, wire::Stream{StreamKind::events, index, cpu},
                       layout);
  }
  return rings;
}

}  // namespace sonde
