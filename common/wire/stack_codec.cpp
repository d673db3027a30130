#include "common/wire/stack_codec.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace sonde::wire {
namespace {

// One byte tells which words of a group have changed.
constexpr std::size_t delta_word = 4;
constexpr std::size_t delta_group = 8 * delta_word;

std::size_t groups_in(std::size_t size) { return (size + delta_group - 1) / delta_group; }

void put_varint(std::uint8_t*& out, std::size_t value) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<std::uint8_t>(value | 0x80);
  *out++ = static_cast<std::uint8_t>(value);
}

// Three bytes hold any number that we write.
std::optional<std::size_t> take_varint(ByteView& in) {
  std::size_t value = 0;
  for (unsigned shift = 0; shift < 21 && !in.empty(); shift += 7) {
    const auto byte = in.front();
    in = in.subspan(1);
    value |= std::size_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

// Most of the device's work is here. Unrolled by hand, since the cross builds optimize for size.
template <std::size_t... Index>
[[gnu::always_inline]] inline bool same_words(const std::uint8_t* a, const std::uint8_t* b,
                                              std::index_sequence<Index...>) {
  const auto differing = [&](std::size_t index) __attribute__((always_inline)) {
    std::size_t one = 0;
    std::size_t other = 0;
    std::memcpy(&one, a + index * sizeof one, sizeof one);
    std::memcpy(&other, b + index * sizeof other, sizeof other);
    return one ^ other;
  };
  return (differing(Index) | ...) == 0;
}

const std::uint8_t* skip_same_groups(const std::uint8_t* now, const std::uint8_t* end, const std::uint8_t* known) {
  constexpr auto words = std::make_index_sequence<delta_group / sizeof(std::size_t)>{};
  for (; now != end && same_words(now, known, words); now += delta_group) known += delta_group;
  return now;
}

void put_group(std::uint8_t*& cursor, std::size_t skipped, const std::uint8_t* now, std::uint8_t* known) {
  put_varint(cursor, skipped);
  std::uint8_t* const mask_at = cursor;
  std::uint8_t* out = mask_at + 1;
  unsigned mask = 0;
  for (unsigned bit = 1; bit < 0x100; bit <<= 1, now += delta_word, known += delta_word) {
    std::uint32_t word = 0;
    std::uint32_t old = 0;
    std::memcpy(&word, now, delta_word);
    std::memcpy(&old, known, delta_word);
    if (word == old) continue;
    mask |= bit;
    std::memcpy(known, &word, delta_word);
    std::memcpy(out, &word, delta_word);
    out += delta_word;
  }
  *mask_at = static_cast<std::uint8_t>(mask);
  cursor = out;
}

using StackGroup = std::array<std::uint8_t, delta_group>;

// Puts into `kept` what the filter makes of each word that is not as `seen`, and brings that up to date. Returns
// whether `kept` has changed.
template <class Word>
bool filter_group(const StackFilter& filter, const std::uint8_t* now, std::uint8_t* seen, std::uint8_t* kept) {
  bool changed = false;
  for (std::size_t at = 0; at < delta_group; at += sizeof(Word)) {
    Word word = 0;
    Word old = 0;
    std::memcpy(&word, now + at, sizeof word);
    std::memcpy(&old, seen + at, sizeof old);
    if (word == old) continue;
    std::memcpy(seen + at, &word, sizeof word);
    word = static_cast<Word>(filter.kept(word));
    std::memcpy(&old, kept + at, sizeof old);
    changed = changed || word != old;
    std::memcpy(kept + at, &word, sizeof word);
  }
  return changed;
}

// Returns whether the group had to be written.
bool put_filtered_group(std::uint8_t*& out, std::size_t skipped, const std::uint8_t* now, std::uint8_t* known,
                        std::uint8_t* seen, const StackFilter* filter) {
  StackGroup kept{};
  if (filter != nullptr) {
    std::memcpy(kept.data(), known, delta_group);
    const auto apply =
        filter->word_size == WordSize::bits32 ? filter_group<std::uint32_t> : filter_group<std::uint64_t>;
    if (!apply(*filter, now, seen, kept.data())) return false;
  }
  put_group(out, skipped, filter != nullptr ? kept.data() : now, known);
  return true;
}

// Writes how `now` differs from `known`, and brings that up to date. `seen` is `known` as it was before the filter, and
// so the same memory if there is none.
void put_difference(std::uint8_t*& out, ByteView now, std::uint8_t* known, std::uint8_t* seen,
                    const StackFilter* filter) {
  const std::size_t whole = now.size() / delta_group * delta_group;
  std::size_t done = 0;
  for (std::size_t at = 0; at < whole; at += delta_group) {
    at = static_cast<std::size_t>(skip_same_groups(now.data() + at, now.data() + whole, seen + at) - now.data());
    if (at == whole) break;
    if (put_filtered_group(out, (at - done) / delta_group, now.data() + at, known + at, seen + at, filter)) {
      done = at + delta_group;
    }
  }
  const std::size_t tail = now.size() % delta_group;
  if (tail != 0 && std::memcmp(now.data() + whole, seen + whole, tail) != 0) {
    StackGroup padded_now{};
    StackGroup padded_known{};
    StackGroup padded_seen{};
    std::memcpy(padded_now.data(), now.data() + whole, tail);
    std::memcpy(padded_known.data(), known + whole, tail);
    std::memcpy(padded_seen.data(), seen + whole, tail);
    const bool is_written = put_filtered_group(out, (whole - done) / delta_group, padded_now.data(),
                                               padded_known.data(), padded_seen.data(), filter);
    std::memcpy(known + whole, padded_known.data(), tail);
    std::memcpy(seen + whole, padded_now.data(), tail);
    if (is_written) return;
  }
  if (done < now.size()) put_varint(out, groups_in(now.size() - done));
}

// Applies a difference to `known`, and to the same bytes `mirror` further on.
bool take_difference(ByteView& in, std::span<std::uint8_t> known, std::size_t mirror) {
  const auto groups = groups_in(known.size());
  for (std::size_t group = 0; group < groups; ++group) {
    const auto skipped = take_varint(in);
    if (!skipped || *skipped > groups - group) return false;
    group += *skipped;
    if (group == groups) break;
    if (in.empty()) return false;
    unsigned mask = in.front();
    for (in = in.subspan(1); mask != 0; mask &= mask - 1, in = in.subspan(delta_word)) {
      const auto at = group * delta_group + static_cast<std::size_t>(std::countr_zero(mask)) * delta_word;
      if (at >= known.size() || in.size() < delta_word) return false;
      const auto size = std::min(delta_word, known.size() - at);
      std::copy_n(in.data(), size, known.data() + at);
      std::copy_n(in.data(), size, known.data() + at + mirror);
    }
  }
  return true;
}

}  // namespace

std::size_t StackShape::window_size() const { return 2 * std::bit_ceil(stack_size); }

// The registers, and a stack that wraps, each end in a part of a group.
std::size_t StackShape::encoded_bound() const {
  return 16 + (groups_in(register_bytes + stack_size) + 3) * (delta_group + 2);
}

StackEncoder::StackEncoder(StackShape shape, std::size_t slots)
    : shape_{shape}, slots_(std::clamp<std::size_t>(slots, 1, StackShape::most_slots)) {}

// A thread that takes over a slot inherits its content, much of which a forked process shares.
std::size_t StackEncoder::slot_for(std::uint32_t thread) {
  const auto in_use = std::span{slots_}.first(slots_in_use_);
  auto found = std::ranges::find(in_use, thread, &Slot::thread);
  if (found == in_use.end() && in_use.size() == slots_.size()) {
    found = std::ranges::min_element(in_use, {}, &Slot::last_use);
  }
  const auto index = static_cast<std::size_t>(found - in_use.begin());
  Slot& slot = slots_[index];
  if (index == slots_in_use_ || slot.thread != thread) slot.filtered_by.reset();
  if (index == slots_in_use_) slots_[slots_in_use_++].known.assign(shape_.slot_size(), 0);
  slot.thread = thread;
  slot.last_use = ++uses_;
  return index;
}

std::size_t StackEncoder::encode(std::uint32_t thread, std::uint64_t address, const StackCopy& copy, std::uint8_t* out,
                                 const StackFilter* filter) {
  const std::uint8_t* const start = out;
  const auto index = slot_for(thread);
  Slot& slot = slots_[index];
  const auto window_size = shape_.window_size();
  const std::size_t word_bits = filter != nullptr ? static_cast<std::size_t>(filter->word_size) - 1 : 0;
  const auto stack = copy.stack.first(copy.stack.size() & ~word_bits);
  const auto place = static_cast<std::size_t>(address & (window_size - 1)) & ~word_bits;
  put_varint(out, index);
  put_varint(out, shape_.stack_size - stack.size());
  put_varint(out, place);
  std::uint8_t* const registers = slot.known.data();
  std::uint8_t* const window = registers + shape_.register_bytes;
  if (filter != nullptr && slot.filtered_by != std::pair{filter->version, filter->word_size}) {
    // Every word that differs from what the reader has is now asked about anew.
    slot.unfiltered = slot.known;
    slot.filtered_by.emplace(filter->version, filter->word_size);
  }
  std::uint8_t* const seen = filter != nullptr ? slot.unfiltered.data() + shape_.register_bytes : window;
  const auto before_wrap = std::min(stack.size(), window_size - place);
  put_difference(out, copy.registers, registers, registers, nullptr);
  put_difference(out, stack.first(before_wrap), window + place, seen + place, filter);
  put_difference(out, stack.subspan(before_wrap), window, seen, filter);
  return static_cast<std::size_t>(out - start);
}

std::optional<StackCopy> StackDecoder::next() {
  const auto copy = read_copy();
  if (!copy) rest_ = {};
  return copy;
}

std::optional<StackCopy> StackDecoder::read_copy() {
  const auto window_size = shape_.window_size();
  const auto slot = take_varint(rest_);
  const auto shortfall = take_varint(rest_);
  const auto place = take_varint(rest_);
  if (!slot || *slot > slots_.size() || *slot >= StackShape::most_slots) return std::nullopt;
  if (!shortfall || *shortfall > shape_.stack_size || !place || *place >= window_size) return std::nullopt;
  if (*slot == slots_.size()) slots_.emplace_back(shape_.slot_size() + window_size);
  const auto registers = std::span{slots_[*slot]}.first(shape_.register_bytes);
  const auto windows = std::span{slots_[*slot]}.subspan(shape_.register_bytes);
  const auto size = shape_.stack_size - *shortfall;
  const auto before_wrap = std::min(size, window_size - *place);
  const bool ok = take_difference(rest_, registers, 0) &&
                  take_difference(rest_, windows.subspan(*place, before_wrap), window_size) &&
                  take_difference(rest_, windows.first(size - before_wrap), window_size);
  return ok ? std::optional{StackCopy{registers, windows.subspan(*place, size)}} : std::nullopt;
}

}  // namespace sonde::wire
