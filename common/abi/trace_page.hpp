#pragma once

#include <optional>
#include <string_view>

#include "common/abi/target.hpp"

namespace sonde {

// One page of an ftrace ring (kernel/trace/ring_buffer.c): a timestamp, a commit word, then events.
struct TracePage {
  std::uint64_t time_ns = 0;
  ByteView events;
  std::size_t used_size = 0;            // Header and events; the rest of the page is padding.
  bool follows_loss = false;            // The kernel overwrote events before this page,
  std::optional<std::uint64_t> missed;  // and this many, if the page had room for the count.
};

// The page that opens `bytes`, or nothing if its header or its events would lie outside them.
std::optional<TracePage> parse_trace_page(ByteView bytes, TargetAbi abi);

// What events/header_page says of the kernel, whose word may be wider than its recorder's.
struct PageLayout {
  WordSize word_size = WordSize::bits32;
  std::uint32_t page_size = 0;
  std::uint32_t header_size = 0;  // Where the events begin.
};
std::optional<PageLayout> parse_header_page(std::string_view text);

// The word before each event. It is a bit-field, so its two parts change places with the byte order.
struct EventHeader {
  static constexpr int delta_bits = 27;
  std::uint32_t type = 0;  // 1 to 28 are the event's length in words.
  std::uint32_t delta = 0;
};

constexpr EventHeader split_event_header(std::uint32_t word, std::endian order) {
  constexpr auto bits = EventHeader::delta_bits;
  return order == std::endian::big ? EventHeader{word >> bits, word & ((1U << bits) - 1)}
                                   : EventHeader{word & 31, word >> 5};
}

constexpr std::uint32_t join_event_header(EventHeader header, std::endian order) {
  return order == std::endian::big ? header.type << EventHeader::delta_bits | header.delta
                                   : header.delta << 5 | header.type;
}

// Walks the events of a page, keeping the time.
class PageEvents {
 public:
  PageEvents() = default;
  PageEvents(const TracePage& page, std::endian order) : rest_{page.events}, order_{order}, time_ns_{page.time_ns} {}

  // Steps to the next event. False at the end of the page, and at damage.
  bool next();
  // For a caller that reads the next events itself.
  ByteView rest() const { return rest_; }
  void skip(std::size_t size, std::uint64_t elapsed_ns) {
    rest_ = rest_.subspan(size);
    time_ns_ += elapsed_ns;
  }

  std::uint64_t time_ns() const { return time_ns_; }
  ByteView payload() const { return payload_; }
  bool damaged() const { return damaged_; }

 private:
  bool stop(bool damaged);

  ByteView rest_;
  ByteView payload_;
  std::endian order_ = std::endian::native;
  std::uint64_t time_ns_ = 0;
  bool damaged_ = false;
};

}  // namespace sonde
