#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include "common/abi/trace_page.hpp"
#include "common/wire/page_codec.hpp"

namespace sonde::wire {
namespace {

using namespace columns;

// Room that is not cleared, so that only the part in use takes memory.
struct Column {
  std::unique_ptr<std::uint8_t[]> start;
  std::uint8_t* end = nullptr;

  void reserve(std::size_t size) { start = std::make_unique_for_overwrite<std::uint8_t[]>(size); }
  void clear() { end = start.get(); }
  std::size_t size() const { return static_cast<std::size_t>(end - start.get()); }
};

struct alignas(16) Slot {
  std::uint32_t first_word = 0;
  std::uint16_t words = 0;  // 0 if free.
  std::uint8_t number = 0;
  const std::uint8_t* payload = nullptr;
};

// Ordinary events, one after another.
struct Stretch {
  std::size_t size = 0;
  std::uint64_t elapsed_ns = 0;
};

[[gnu::always_inline]] inline void put(std::uint8_t*& out, std::uint32_t byte) {
  *out++ = static_cast<std::uint8_t>(byte);
}

[[gnu::always_inline]] inline void put_word(std::uint8_t* out, std::uint32_t word) {
  if (std::endian::native == std::endian::big) word = __builtin_bswap32(word);
  std::memcpy(out, &word, sizeof word);
}

// A word that has moved far is sent whole: a pointer or a name repeats, while its difference seldom does.
[[gnu::always_inline]] inline void put_value(std::uint8_t*& out, std::uint32_t word, std::uint32_t old) {
  const auto difference = static_cast<std::int32_t>(word - old);
  const auto folded = static_cast<std::uint32_t>(difference) << 1 ^ static_cast<std::uint32_t>(difference >> 31);
  if (folded < two_byte_value) return put(out, folded);
  if (folded < (three_byte_value - two_byte_value) << 8) {
    put(out, two_byte_value + (folded >> 8));
    return put(out, folded);
  }
  if (folded < (whole_word_value - three_byte_value) << 16) {
    put(out, three_byte_value + (folded >> 16));
    put_word(out, folded);
    out += 2;
    return;
  }
  put(out, whole_word_value);
  put_word(out, word);
  out += 4;
}

[[gnu::always_inline]] inline bool is_ordinary(EventHeader header) {
  return header.type - fewest_words <= most_words - fewest_words;
}

[[gnu::always_inline]] inline void put_time(std::uint8_t*& low, std::uint8_t*& high, std::uint32_t delta) {
  put(low, delta);
  if (delta < three_byte_time << 8) return put(high, delta >> 8);
  const bool is_long = delta >= (long_time - three_byte_time) << 16;
  put(high, is_long ? long_time : three_byte_time + (delta >> 16));
  put_word(high, delta >> 8);
  high += is_long ? 3 : 1;
}

// From the last word down to the third. Unrolled, a word that is the same costs two loads, a comparison and a branch.
template <std::endian order>
[[gnu::always_inline]] inline std::uint32_t put_changes(std::uint8_t*& out, const std::uint8_t* payload,
                                                        const std::uint8_t* old, std::uint32_t words) {
  std::uint32_t mask = 0;
  const auto compare = [&](std::uint32_t index) __attribute__((always_inline)) {
    const auto word = load<std::uint32_t>(payload + std::size_t{4} * index, order);
    const auto old_word = load<std::uint32_t>(old + std::size_t{4} * index, order);
    if (word == old_word) [[likely]]
      return;
    mask |= 1U << (index - 1);
    put_value(out, word, old_word);
  };
  // clang-format off
  switch (words) {
    default: for (; words > 16; --words) compare(words - 1); [[fallthrough]];
    case 16: compare(15); [[fallthrough]];
    case 15: compare(14); [[fallthrough]];
    case 14: compare(13); [[fallthrough]];
    case 13: compare(12); [[fallthrough]];
    case 12: compare(11); [[fallthrough]];
    case 11: compare(10); [[fallthrough]];
    case 10: compare(9); [[fallthrough]];
    case 9: compare(8); [[fallthrough]];
    case 8: compare(7); [[fallthrough]];
    case 7: compare(6); [[fallthrough]];
    case 6: compare(5); [[fallthrough]];
    case 5: compare(4); [[fallthrough]];
    case 4: compare(3); [[fallthrough]];
    case 3: compare(2);
  }
  // clang-format on
  return mask;
}

}  // namespace

class PagePacker::Columns {
 public:
  explicit Columns(TargetAbi abi) : abi_{abi} {}

  void begin(std::size_t first_size) {
    if (const auto most = std::max(first_size, largest_addition); most > capacity_) {
      // The shortest event has 16 bytes and takes 7 of steps. A word takes 5 bytes of values at most.
      capacity_ = most;
      steps_.reserve(most_open_size + most + 8);
      values_.reserve(most_open_size + most * 2 + 8);
      low_times_.reserve(most_open_size + most / 16);
      high_times_.reserve(most_open_size + most / 4 + 8);
    }
    for (Column* column : {&steps_, &values_, &low_times_, &high_times_}) column->clear();
    forget_slots();
    static constexpr Payload zeros{};
    patterns_.fill(zeros.data());
    pid_ = 0;
    input_size_ = 0;
  }

  void split(ByteView pages, Block& block) {
    input_size_ += pages.size();
    done_ = pages.data();
    const auto timed_before = low_times_.size();
    while (const auto page = parse_trace_page(pages, abi_)) {
      split_page(*page, block);
      pages = pages.subspan(page->used_size);
    }
    put_literal(pages.data() + pages.size());
    block.count += static_cast<std::uint32_t>(low_times_.size() - timed_before);
  }

  bool keep_open() {
    if (size() >= most_open_size) return false;
    if (!kept_) kept_ = std::make_unique_for_overwrite<Kept>();
    const auto keep = [](const std::uint8_t*& payload, Payload& copy, std::size_t words) {
      if (payload != copy.data()) std::memcpy(copy.data(), std::exchange(payload, copy.data()), 4 * words);
    };
    for (Slot& slot : slots_) {
      if (slot.words != 0) keep(slot.payload, kept_->slots[slot.number], slot.words);
    }
    for (auto words = fewest_words; words <= most_words; ++words) keep(patterns_[words], kept_->patterns[words], words);
    return true;
  }

  std::size_t size() const {
    return header_size + steps_.size() + values_.size() + low_times_.size() + high_times_.size();
  }
  std::size_t input_size() const { return input_size_; }
  // Returns where the columns end. The header goes with the steps.
  std::array<std::size_t, 4> join(Bytes& out) const {
    out.reserve(size());
    for (const auto size : {input_size_, steps_.size(), values_.size(), low_times_.size()})
      append_unsigned(out, size, 4, std::endian::little);
    for (const Column* column : {&steps_, &values_, &low_times_, &high_times_})
      append(out, {column->start.get(), column->end});
    const auto times = header_size + steps_.size() + values_.size();
    return {header_size + steps_.size(), times, times + low_times_.size(), out.size()};
  }

 private:
  // Of the columns. A block goes on until they pass it, so that it stays well within the smallest queue.
  static constexpr std::size_t most_open_size = 40 * 1024;

  using Payload = std::array<std::uint8_t, std::size_t{4} * most_words>;
  // Copies of the events that later ones may differ from.
  struct Kept {
    std::array<Payload, most_words + 1> patterns;
    std::array<Payload, most_slots> slots;
  };

  void forget_slots() {
    slots_.fill({});
    slot_count_ = 0;
  }

  // The walker takes whatever is not an ordinary event, and the event after that.
  void split_page(const TracePage& page, Block& block) {
    const auto note = [&block](std::uint64_t time_ns) {
      block.first_ns = std::min(block.first_ns, time_ns);
      block.last_ns = std::max(block.last_ns, time_ns);
    };
    for (PageEvents events{page, abi_.byte_order};; ++block.count) {
      const auto rest = events.rest();
      const bool big = abi_.byte_order == std::endian::big;
      if (const auto stretch = big ? put_times<std::endian::big>(rest) : put_times<std::endian::little>(rest);
          stretch.size != 0) {
        put_literal(rest.data());
        const auto bytes = rest.first(stretch.size);
        big ? put_events<std::endian::big>(bytes) : put_events<std::endian::little>(bytes);
        done_ += stretch.size;
        note(events.time_ns() +
             split_event_header(load<std::uint32_t>(rest.data(), abi_.byte_order), abi_.byte_order).delta);
        events.skip(stretch.size, stretch.elapsed_ns);
        note(events.time_ns());
      }
      if (!events.next()) return;
      note(events.time_ns());
    }
  }

  void put_literal(const std::uint8_t* until) {
    if (until == done_) return;
    put(steps_.end, literal_step);
    put_value(values_.end, static_cast<std::uint32_t>(until - done_), 0);
    values_.end = std::copy(std::exchange(done_, until), until, values_.end);
  }

  [[gnu::noinline]] std::uint8_t* open_slot(Slot& slot, std::uint8_t* steps, const std::uint8_t* payload,
                                            std::uint32_t first_word, std::uint32_t words) {
    if (slot_count_ == most_slots) forget_slots();
    slot = {first_word, static_cast<std::uint16_t>(words), slot_count_++, std::exchange(patterns_[words], payload)};
    put(steps, new_slot_step);
    put(steps, words);
    put_word(steps, first_word);
    return steps + 4;
  }

  // Finds how far the ordinary events go. This is a pass of its own because ARM32 has too few registers for one.
  template <std::endian order>
  [[gnu::noinline]] Stretch put_times(ByteView bytes) {
    std::uint8_t* low = low_times_.end;
    std::uint8_t* high = high_times_.end;
    std::uint64_t elapsed_ns = 0;
    const std::uint8_t* at = bytes.data();
    const std::uint8_t* const end = at + bytes.size();
    constexpr auto longest_event = std::ptrdiff_t{4} * (most_words + 1);
    while (end - at >= 4) {
      // Far from the end, an event cannot overrun it; and so few short times add up within 32 bits.
      const auto* const far_end = at + std::clamp<std::ptrdiff_t>(end - at - longest_event - 4, 0, 1 << 16);
      std::uint32_t short_ns = 0;
      auto header = split_event_header(load<std::uint32_t>(at, order), order);
      while (at < far_end && is_ordinary(header) && header.delta < three_byte_time << 8) {
        short_ns += header.delta;
        put(low, header.delta);
        put(high, header.delta >> 8);
        at += std::size_t{4} * header.type + 4;
        header = split_event_header(load<std::uint32_t>(at, order), order);
      }
      elapsed_ns += short_ns;

      const auto [words, delta] = header;
      if (!is_ordinary(header) || words >= static_cast<std::size_t>(end - at) / 4) break;
      at += std::size_t{4} * (words + 1);
      elapsed_ns += delta;
      put_time(low, high, delta);
    }
    low_times_.end = low;
    high_times_.end = high;
    return {static_cast<std::size_t>(at - bytes.data()), elapsed_ns};
  }

  template <std::endian order>
  [[gnu::noinline]] void put_events(ByteView stretch) {
    std::uint8_t* steps = steps_.end;
    std::uint8_t* values = values_.end;
    // The first field tells system calls, interrupts and tasks apart. Its low half comes last on such a kernel.
    const bool late_key = order == std::endian::big && abi_.word_size == WordSize::bits64;
    auto last_pid = pid_;
    for (const std::uint8_t *at = stretch.data(), *const end = at + stretch.size(); at != end;) {
      const auto words = split_event_header(load<std::uint32_t>(at, order), order).type;
      const std::uint8_t* const payload = at + 4;

      // Each kind of event has up to eight slots.
      constexpr std::uint32_t golden = 0x9e3779b1;
      const auto first_word = load<std::uint32_t>(payload, order);
      const auto key = load<std::uint32_t>(payload + (late_key && words > 3 ? 12 : 8), order);
      Slot& slot = slots_[((first_word + words) * golden >> (32 - table_bits)) ^ (key * golden >> 29)];
      if (slot.first_word == first_word && slot.words == words) [[likely]] {
        put(steps, slot.number);
      } else {
        steps = open_slot(slot, steps, payload, first_word, words);
      }

      auto mask = put_changes<order>(values, payload, std::exchange(slot.payload, payload), words);
      if (const auto pid = load<std::uint32_t>(payload + 4, order); pid != last_pid) [[unlikely]] {
        put_value(values, pid, std::exchange(last_pid, pid));
        mask |= 1;
      }
      put_word(steps, mask);
      steps += mask_size(words);
      at = payload + std::size_t{4} * words;
    }
    steps_.end = steps;
    values_.end = values;
    pid_ = last_pid;
  }

  static constexpr int table_bits = 9;

  std::array<Slot, 1 << table_bits> slots_;
  std::array<const std::uint8_t*, most_words + 1> patterns_{};  // By length: the event that last opened a slot.
  std::uint8_t slot_count_ = 0;
  std::uint32_t pid_ = 0;
  TargetAbi abi_;
  Column steps_;
  Column values_;
  Column low_times_;
  Column high_times_;
  std::unique_ptr<Kept> kept_;
  std::size_t capacity_ = 0;
  std::size_t input_size_ = 0;
  const std::uint8_t* done_ = nullptr;  // The input before this is in the columns.
};

PagePacker::PagePacker(TargetAbi abi) : columns_{std::make_unique<Columns>(abi)} {}
PagePacker::~PagePacker() = default;

void PagePacker::split(ByteView pages, Block& block) {
  columns_->begin(pages.size());
  block.count = 0;
  block.first_ns = UINT64_MAX;
  block.last_ns = 0;
  columns_->split(pages, block);
}

bool PagePacker::keep_open() { return columns_->keep_open(); }

void PagePacker::split_more(ByteView pages, Block& block) {
  if (pages.size() > largest_addition) throw std::logic_error{"too many pages for the rest of a block"};
  columns_->split(pages, block);
}

void PagePacker::pack(Compressor& compressor, Packing packing, Block& block) const {
  block.codec = Codec::columns;
  block.data.clear();
  const auto [steps, values, low_times, size] = columns_->join(block.data);
  // Long events, such as stacks and texts, pass through whole. Where they prevail, even the light form needs zstd.
  const bool is_bulky = size > columns_->input_size() / 2;
  constexpr std::size_t least_worth_trying = 128;
  if ((packing == Packing::light && !is_bulky) || size < least_worth_trying) return;

  // Times are noise to a search. Values are not, if there are many for each event.
  constexpr auto none = Compressor::Part::no_search;
  const bool is_coded = packing == Packing::coded && values - steps < std::size_t{5} * block.count;
  const bool is_thorough = is_bulky || (packing == Packing::dense && size < 16 * 1024);
  const std::array<Compressor::Part, 4> parts{{{steps, is_thorough ? 0
                                                       : is_coded  ? 8
                                                                   : 4},
                                               {values, is_thorough ? 0
                                                        : is_coded  ? none
                                                                    : 10},
                                               {low_times, none},
                                               {size, none}}};
  constexpr std::size_t least_worth_parting = 2048;  // A Huffman table must pay for itself.
  auto packed = packing == Packing::light    ? compressor.compress(block.data, Effort::light)
                : size < least_worth_parting ? compressor.compress(block.data, Effort::dense)
                                             : compressor.compress(block.data, parts);
  if (packed.size() >= block.data.size()) return;
  block.codec = Codec::zstd_columns;
  block.data = std::move(packed);
}

}  // namespace sonde::wire
