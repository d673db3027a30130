#include "common/abi/trace_page.hpp"

#include <algorithm>

#include "common/base/text.hpp"

namespace sonde {
namespace {

// In a line such as "field: local_t commit; offset:8; size:4; signed:1;".
std::uint32_t header_field_number(std::string_view text, std::string_view field, std::string_view key) {
  text.remove_prefix(std::min(text.find(field), text.size()));
  auto line = take_until(text, '\n');
  line.remove_prefix(std::min(line.find(key), line.size()));
  take_until(line, ':');
  return parse_number<std::uint32_t>(trim(take_until(line, ';'))).value_or(0);
}

constexpr std::uint64_t missed_events_flag = std::uint64_t{1} << 31;
constexpr std::uint64_t missed_count_flag = std::uint64_t{1} << 30;

// Values of type_len (include/linux/ring_buffer.h).
constexpr std::uint32_t type_long_event = 0;
constexpr std::uint32_t type_padding = 29;
constexpr std::uint32_t type_time_extend = 30;
constexpr std::uint32_t type_time_stamp = 31;

// An absolute stamp holds 59 bits; the rest come from the time before it (rb_fix_abs_ts).
std::uint64_t absolute_time(std::uint64_t stamp, std::uint64_t previous) {
  constexpr std::uint64_t wrap = std::uint64_t{1} << 59;
  const std::uint64_t top = previous & ~(wrap - 1);
  return top != 0 && (top | stamp) < previous ? (top | stamp) + wrap : top | stamp;
}

}  // namespace

std::optional<PageLayout> parse_header_page(std::string_view text) {
  const auto word = header_field_number(text, " commit;", "size:");
  const auto header_size = header_field_number(text, " data;", "offset:");
  const auto page_size = std::uint64_t{header_size} + header_field_number(text, " data;", "size:");
  if ((word != 4 && word != 8) || page_size == 0 || page_size > UINT32_MAX) return std::nullopt;
  return PageLayout{static_cast<WordSize>(word), static_cast<std::uint32_t>(page_size), header_size};
}

std::optional<TracePage> parse_trace_page(ByteView bytes, TargetAbi abi) {
  Cursor in{bytes, abi.byte_order};
  TracePage page;
  page.time_ns = in.u64();
  const auto commit = in.word(abi.word_size);
  // A 64-bit kernel sign-extends the loss flag, so keep the low bits instead of clearing two.
  page.events = in.take(commit & (missed_count_flag - 1));
  if (!in.ok()) return std::nullopt;
  page.used_size = bytes.size() - in.rest().size();
  page.follows_loss = (commit & missed_events_flag) != 0;
  if (page.follows_loss && (commit & missed_count_flag) != 0) {
    const auto missed = in.word(abi.word_size);
    if (in.ok()) page.missed = missed;
  }
  return page;
}

bool PageEvents::next() {
  while (rest_.size() >= 4) {
    const auto [type, delta] = split_event_header(load<std::uint32_t>(rest_.data(), order_), order_);
    rest_ = rest_.subspan(4);

    std::size_t size = std::size_t{4} * type;
    if (type == type_long_event || type >= type_padding) {
      if (type == type_padding && delta == 0) return stop(false);
      if (rest_.size() < 4) return stop(true);
      const auto word = load<std::uint32_t>(rest_.data(), order_);
      rest_ = rest_.subspan(4);
      if (type >= type_time_extend) {
        const auto time = (std::uint64_t{word} << EventHeader::delta_bits) + delta;
        time_ns_ = type == type_time_stamp ? absolute_time(time, time_ns_) : time_ns_ + time;
        continue;
      }
      if (word < 4) return stop(true);
      size = word - 4;  // The length word counts itself.
    }
    if (size > rest_.size()) return stop(true);
    payload_ = rest_.first(size);
    rest_ = rest_.subspan(size);
    // A discarded event keeps its delta, but 0 is stored as 1 (rb_event_discard).
    if (type != type_padding || delta != 1) time_ns_ += delta;
    if (type != type_padding) return true;
  }
  return stop(!rest_.empty());
}

bool PageEvents::stop(bool damaged) {
  damaged_ = damaged_ || damaged;
  rest_ = {};
  return false;
}

}  // namespace sonde
