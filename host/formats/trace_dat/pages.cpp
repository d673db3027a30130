#include "host/formats/trace_dat/pages.hpp"

#include "common/abi/trace_page.hpp"

namespace sonde {
namespace {

constexpr std::size_t longest_short_event = 28 * std::size_t{4};
constexpr std::uint32_t time_extend_type = 30;
constexpr std::uint64_t longest_delta = (std::uint64_t{1} << EventHeader::delta_bits) - 1;
constexpr std::uint64_t longest_extended_delta = (std::uint64_t{1} << (EventHeader::delta_bits + 32)) - 1;
constexpr std::uint64_t page_follows_gap = std::uint64_t{1} << 31;
constexpr std::uint64_t page_counts_gap = std::uint64_t{1} << 30;

std::size_t padded_size(ByteView payload) { return (payload.size() + 3) / 4 * 4; }
bool has_length_word(ByteView payload) { return payload.empty() || payload.size() > longest_short_event; }
std::size_t size_in_page(ByteView payload) { return (has_length_word(payload) ? 8 : 4) + padded_size(payload); }

}  // namespace

void MissedEvents::add(std::optional<std::uint64_t> more, std::uint64_t until_ns) {
  known += more.value_or(0);
  exact = exact && more;
  time_ns = until_ns;
}

bool PageStream::can_hold(ByteView payload) const { return size_in_page(payload) <= capacity(); }

void PageStream::add(std::uint64_t time_ns, ByteView payload) {
  if (events_.size() != 0) {
    const auto extend_size = time_ns - last_ns_ > longest_delta ? 8U : 0U;
    const auto count_size = missed_ ? abi_.word_bytes() : 0;
    const bool fits = events_.size() + extend_size + size_in_page(payload) + count_size <= capacity();
    if (!fits || time_ns < last_ns_ || time_ns - last_ns_ > longest_extended_delta) close_page();
  }
  if (events_.size() == 0) first_ns_ = last_ns_ = time_ns;

  const auto header = [&](std::size_t type, std::uint64_t delta) {
    events_.u32(join_event_header({static_cast<std::uint32_t>(type), static_cast<std::uint32_t>(delta & longest_delta)},
                                  abi_.byte_order));
  };
  auto delta = time_ns - std::exchange(last_ns_, time_ns);
  if (delta > longest_delta) {
    header(time_extend_type, delta);
    events_.u32(std::exchange(delta, 0) >> EventHeader::delta_bits);
  }
  header(has_length_word(payload) ? 0 : padded_size(payload) / 4, delta);
  if (has_length_word(payload)) events_.u32(padded_size(payload) + 4);
  events_.bytes(payload).align(4);
  ++event_count_;
}

void PageStream::add_gap(const MissedEvents& missed) {
  close_page();
  missed_ = missed;
  first_ns_ = missed.time_ns;
  known_missed_ += missed.known;
}

void PageStream::close_page() {
  if (events_.size() == 0 && !missed_) return;
  // libtraceevent keeps the count in an int.
  const bool counted =
      missed_ && missed_->exact && missed_->known <= INT32_MAX && events_.size() + abi_.word_bytes() <= capacity();
  TargetBytes page{abi_.byte_order};
  page.u64(first_ns_);
  page.number(events_.size() | (missed_ ? page_follows_gap : 0) | (counted ? page_counts_gap : 0), abi_.word_bytes());
  page.bytes(events_.view());
  if (counted) page.number(missed_->known, abi_.word_bytes());
  pages_.push_back(static_cast<std::uint32_t>(spill_.size() / page_size_));
  spill_.write(page.align(page_size_).view());
  events_.clear();
  missed_.reset();
}

void PageStream::copy_to(ExportFile& out) const {
  for (const std::uint64_t page : pages_) out.copy(spill_, page * page_size_, page_size_);
}

}  // namespace sonde
