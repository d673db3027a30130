#include <array>
#include <utility>

#include "common/abi/target.hpp"
#include "common/abi/trace_page.hpp"
#include "common/wire/page_codec.hpp"

namespace sonde::wire {
namespace {

using namespace columns;

// Little-endian numbers. A read past the end gives zeros and clears ok(), so callers check once.
class ColumnReader {
 public:
  explicit ColumnReader(ByteView bytes) : at_{bytes.data()}, end_{at_ + bytes.size()} {}

  bool ok() const { return ok_; }
  bool ended() const { return at_ == end_; }

  std::uint32_t byte() {
    if (at_ != end_) [[likely]]
      return *at_++;
    ok_ = false;
    return 0;
  }
  std::uint32_t number(std::size_t size) {
    std::uint32_t value = 0;
    for (std::size_t i = 0; i < size; ++i) value |= byte() << 8 * i;
    return value;
  }
  ByteView take(std::size_t size) {
    ok_ = ok_ && size <= static_cast<std::size_t>(end_ - at_);
    return ok_ ? ByteView{std::exchange(at_, at_ + size), size} : ByteView{};
  }
  std::uint32_t value_after(std::uint32_t old) {
    auto folded = byte();
    if (folded == whole_word_value) return number(4);
    if (folded >= three_byte_value) {
      folded = (folded - three_byte_value) << 16 | number(2);
    } else if (folded >= two_byte_value) {
      folded = (folded - two_byte_value) << 8 | byte();
    }
    return old + (folded >> 1 ^ (0 - (folded & 1)));
  }

 private:
  const std::uint8_t* at_;
  const std::uint8_t* end_;
  bool ok_ = true;
};

class ColumnJoiner {
 public:
  ColumnJoiner(std::size_t size, ByteView steps, ByteView values, ByteView low_times, ByteView high_times,
               std::endian order)
      : pages_(size), steps_{steps}, values_{values}, low_times_{low_times}, high_times_{high_times}, order_{order} {
    patterns_.fill(zeros_.data());
  }

  std::optional<Bytes> join() {
    while (!steps_.ended()) {
      const auto step = steps_.byte();
      if (!(step == literal_step ? add_literal() : add_event(step))) return std::nullopt;
    }
    const auto is_used_up = [](const ColumnReader& column) { return column.ok() && column.ended(); };
    const bool sound = is_used_up(steps_) && is_used_up(values_) && is_used_up(low_times_) && is_used_up(high_times_);
    return sound && size_ == pages_.size() ? std::optional{std::move(pages_)} : std::nullopt;
  }

 private:
  struct LastEvent {
    const std::uint8_t* payload = nullptr;
    std::uint32_t words = 0;
  };

  void store(std::uint8_t* at, std::uint32_t word) const {
    if (order_ != std::endian::native) word = __builtin_bswap32(word);
    std::memcpy(at, &word, sizeof word);
  }

  bool add_literal() {
    const auto bytes = values_.take(values_.value_after(0));
    if (bytes.empty() || bytes.size() > pages_.size() - size_) return false;
    std::memcpy(&pages_[std::exchange(size_, size_ + bytes.size())], bytes.data(), bytes.size());
    return true;
  }

  std::uint32_t next_delta() {
    const auto low = low_times_.byte();
    const auto high = high_times_.byte();
    if (high < three_byte_time) return high << 8 | low;
    return high == long_time ? high_times_.number(3) << 8 | low
                             : (high - three_byte_time) << 16 | high_times_.byte() << 8 | low;
  }

  bool add_event(std::uint32_t step) {
    const bool opens = step == new_slot_step;
    if (opens && slot_count_ == most_slots) slot_count_ = 0;
    if (!opens && step >= slot_count_) return false;
    LastEvent& slot = slots_[opens ? slot_count_++ : step];
    const auto words = opens ? steps_.byte() : slot.words;
    const auto size = std::size_t{4} * words;
    if (words < fewest_words || words > most_words || 4 + size > pages_.size() - size_) return false;
    std::uint8_t* const payload = &pages_[std::exchange(size_, size_ + 4 + size) + 4];
    std::memcpy(payload, opens ? std::exchange(patterns_[words], payload) : slot.payload, size);
    slot = {payload, words};
    if (opens) store(payload, steps_.number(4));
    const auto delta = next_delta();
    if (delta >> EventHeader::delta_bits != 0) return false;
    store(payload - 4, join_event_header({words, delta}, order_));

    auto mask = steps_.number(mask_size(words));
    if (mask >> (words - 1) != 0) return false;
    while (mask > 1) {
      const auto index = static_cast<std::size_t>(std::bit_width(mask));
      mask ^= 1U << (index - 1);
      store(payload + 4 * index, values_.value_after(load<std::uint32_t>(payload + 4 * index, order_)));
    }
    if (mask != 0) pid_ = values_.value_after(pid_);
    store(payload + 4, pid_);
    return true;
  }

  Bytes pages_;
  std::size_t size_ = 0;
  ColumnReader steps_;
  ColumnReader values_;
  ColumnReader low_times_;
  ColumnReader high_times_;
  std::endian order_;
  std::array<LastEvent, most_slots> slots_{};
  std::size_t slot_count_ = 0;
  std::array<std::uint8_t, std::size_t{4} * most_words> zeros_{};
  std::array<const std::uint8_t*, most_words + 1> patterns_{};
  std::uint32_t pid_ = 0;
};

std::optional<Bytes> join_columns(ByteView data, std::endian order) {
  Cursor in{data, std::endian::little};
  const auto size = in.u32();
  const auto steps_size = in.u32();
  const auto values_size = in.u32();
  const auto events = in.u32();
  const auto steps = in.take(steps_size);
  const auto values = in.take(values_size);
  const auto low_times = in.take(events);
  // No byte of the columns can give more than this, so a small block cannot claim much memory.
  constexpr std::uint64_t most_growth = 20;
  if (!in.ok() || size > max_payload_size || size > most_growth * data.size()) return std::nullopt;
  return ColumnJoiner{size, steps, values, low_times, in.rest(), order}.join();
}

}  // namespace

std::optional<Bytes> unpack_block(Codec codec, ByteView data, std::endian order) {
  if (codec == Codec::zstd) return decompress(data);
  if (codec == Codec::columns) return join_columns(data, order);
  const auto columns = codec == Codec::zstd_columns ? decompress(data) : std::nullopt;
  return columns ? join_columns(*columns, order) : std::nullopt;
}

}  // namespace sonde::wire
