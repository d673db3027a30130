#include "common/wire/stack_codec.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <functional>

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

// Most of the device's work is from here on.
template <class Word>
Word word_at(const std::uint8_t* at) {
  return load<Word>(at, std::endian::native);
}

// ARM32 loads two words at once if it knows them to be aligned. Through memcpy, GCC forgets that.
template <bool IsAligned>
std::uint64_t word_pair_at(const std::uint8_t* at) {
  using Pair [[gnu::may_alias, gnu::aligned(4)]] = std::uint64_t;
  return IsAligned ? *reinterpret_cast<const Pair*>(at) : word_at<std::uint64_t>(at);
}

template <bool IsAligned>
const std::uint8_t* skip_same_groups(const std::uint8_t* now, const std::uint8_t* end, const std::uint8_t* seen) {
  for (; now != end; now += delta_group, seen += delta_group) {
#pragma GCC unroll 4
    for (std::size_t at = 0; at < delta_group; at += 8) {
      if (word_pair_at<IsAligned>(now + at) != word_pair_at<IsAligned>(seen + at)) return now;
    }
  }
  return now;
}

// Writes at `out` what `keep` makes of each word that is not as `seen`, if that differs from `known`, and brings both
// up to date. Returns the bits of what it wrote.
template <class Word, class Keep>
unsigned put_words(std::uint8_t*& cursor, const std::uint8_t* now, std::uint8_t* known, std::uint8_t* seen, Keep keep) {
  std::uint8_t* out = cursor;
  unsigned mask = 0;
#pragma GCC unroll 8
  for (std::size_t at = 0; at < delta_group; at += sizeof(Word)) {
    const auto word = word_at<Word>(now + at);
    if (word == word_at<Word>(seen + at)) continue;
    const auto parts = std::bit_cast<std::array<std::uint32_t, sizeof(Word) / delta_word>>(keep(word));
    for (std::size_t part = 0; part < parts.size(); ++part) {
      std::uint8_t* const old = known + at + part * delta_word;
      if (parts[part] == word_at<std::uint32_t>(old)) continue;
      mask |= 1U << (at / delta_word + part);
      std::memcpy(old, &parts[part], delta_word);
      std::memcpy(out, &parts[part], delta_word);
      out += delta_word;
    }
    std::memcpy(seen + at, &word, sizeof word);
  }
  cursor = out;
  return mask;
}

// Returns whether the group had to be written.
[[gnu::always_inline]] inline bool put_group(std::uint8_t*& cursor, std::size_t skipped, const std::uint8_t* now,
                                             std::uint8_t* known, std::uint8_t* seen, const StackFilter* filter) {
  std::uint8_t* out = cursor;
  put_varint(out, skipped);
  std::uint8_t& mask = *out++;
  unsigned bits = 0;
  if (filter == nullptr) {
    bits = put_words<std::uint32_t>(out, now, known, seen, std::identity{});
  } else if (filter->word_size == WordSize::bits32) {
    bits = put_words<std::uint32_t>(out, now, known, seen, [=](std::uint32_t word) { return filter->kept32(word); });
  } else {
    bits = put_words<std::uint64_t>(out, now, known, seen, [=](std::uint64_t word) { return filter->kept(word); });
  }
  mask = static_cast<std::uint8_t>(bits);
  if (bits != 0) cursor = out;
  return bits != 0;
}

// Writes how whole groups at `now` differ from `known`, and brings that up to date. `seen` is `known` as it was before
// the filter, and so the same memory if there is none. Takes and returns the number of groups that were passed over
// since the last one that was written, and adds to `changed` the words of those that it had to look into.
[[gnu::noinline]] std::size_t put_groups(std::uint8_t*& cursor, std::size_t skipped, ByteView now, std::uint8_t* known,
                                         std::uint8_t* seen, const StackFilter* filter, std::size_t& changed) {
  const bool is_aligned = (std::bit_cast<std::uintptr_t>(now.data()) | std::bit_cast<std::uintptr_t>(seen)) % 4 == 0;
  const std::uint8_t* const end = now.data() + now.size();
  std::uint8_t* out = cursor;
  for (std::size_t at = 0; at < now.size(); at += delta_group) {
    const std::uint8_t* const from = now.data() + at;
    const auto* group =
        is_aligned ? skip_same_groups<true>(from, end, seen + at) : skip_same_groups<false>(from, end, seen + at);
    at += static_cast<std::size_t>(group - from);
    skipped += static_cast<std::size_t>(group - from) / delta_group;
    if (group == end) break;
    changed += delta_group / delta_word;
    skipped = put_group(out, skipped, group, known + at, seen + at, filter) ? 0 : skipped + 1;
  }
  cursor = out;
  return skipped;
}

void put_difference(std::uint8_t*& out, ByteView now, std::uint8_t* known, std::uint8_t* seen,
                    const StackFilter* filter, std::size_t& changed) {
  const std::size_t tail = now.size() % delta_group;
  const std::size_t whole = now.size() - tail;
  auto skipped = whole != 0 ? put_groups(out, 0, now.first(whole), known, seen, filter, changed) : 0;
  if (tail != 0 && std::memcmp(now.data() + whole, seen + whole, tail) != 0) {
    std::array<std::uint8_t, delta_group> padded_now{};
    std::array<std::uint8_t, delta_group> padded_known{};
    std::array<std::uint8_t, delta_group> padded_seen{};
    std::memcpy(padded_now.data(), now.data() + whole, tail);
    std::memcpy(padded_known.data(), known + whole, tail);
    std::memcpy(padded_seen.data(), seen + whole, tail);
    skipped = put_groups(out, skipped, padded_now, padded_known.data(), padded_seen.data(), filter, changed);
    std::memcpy(known + whole, padded_known.data(), tail);
    std::memcpy(seen + whole, padded_now.data(), tail);
  } else if (tail != 0) {
    ++skipped;
  }
  if (skipped != 0) put_varint(out, skipped);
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

void StackEncoder::SlotMemory::reach(std::size_t start, std::size_t end, const auto& fill) {
  if (start == end) return;
  if (from == to) from = to = start;
  if (start < from) fill(start, from - start);
  if (end > to) fill(to, end - to);
  from = std::min(from, start);
  to = std::max(to, end);
}

// A thread that takes over a slot inherits its content, much of which a forked process shares.
std::size_t StackEncoder::slot_for(std::uint32_t thread) {
  const auto in_use = std::span{slots_}.first(slots_in_use_);
  auto found = std::ranges::find(in_use, thread, &Slot::thread);
  if (found == in_use.end() && in_use.size() == slots_.size()) {
    found = std::ranges::min_element(in_use, {}, &Slot::last_use);
  }
  const auto index = static_cast<std::size_t>(found - in_use.begin());
  Slot& slot = slots_[index];
  if (index == slots_in_use_ || slot.thread != thread) {
    slot.filtered_by.reset();
    slot.shift.reset();
  }
  if (index == slots_in_use_) {
    ++slots_in_use_;
    if (!slot.known.bytes) slot.known.bytes = std::make_unique_for_overwrite<std::uint8_t[]>(shape_.slot_size());
    std::fill_n(slot.known.bytes.get(), shape_.register_bytes, 0);
    slot.known.from = slot.known.to = 0;
  }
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
  // Most copies end with their stack. All threads' then end at one place, and so use the same few pages of a slot.
  constexpr std::uint64_t page = 4096;
  if (!slot.shift && !stack.empty() && window_size > page)
    slot.shift = window_size / 4 * 3 - ((address + stack.size() + page - 1) & -page);
  const auto place = static_cast<std::size_t>((address + slot.shift.value_or(0)) & (window_size - 1)) & ~word_bits;
  put_varint(out, index);
  put_varint(out, shape_.stack_size - stack.size());
  put_varint(out, place);
  std::uint8_t* const registers = slot.known.bytes.get();
  std::uint8_t* const window = registers + shape_.register_bytes;
  if (filter != nullptr && slot.filtered_by != std::pair{filter->version, filter->word_size}) {
    // Every word that differs from what the reader has is now asked about anew.
    if (!slot.unfiltered.bytes) slot.unfiltered.bytes = std::make_unique_for_overwrite<std::uint8_t[]>(window_size);
    slot.unfiltered.from = slot.unfiltered.to = 0;
    slot.filtered_by.emplace(filter->version, filter->word_size);
  }
  std::uint8_t* const seen = filter != nullptr ? slot.unfiltered.bytes.get() : window;
  const auto put_part = [&](ByteView part, std::size_t at) {
    slot.known.reach(at, at + part.size(),
                     [=](std::size_t from, std::size_t size) { std::memset(window + from, 0, size); });
    if (filter != nullptr) {
      slot.unfiltered.reach(at, at + part.size(),
                            [=](std::size_t from, std::size_t size) { std::memcpy(seen + from, window + from, size); });
    }
    put_difference(out, part, window + at, seen + at, filter, changed_words_);
  };
  const auto before_wrap = std::min(stack.size(), window_size - place);
  changed_words_ = 0;
  put_difference(out, copy.registers, registers, registers, nullptr, changed_words_);
  put_part(stack.first(before_wrap), place);
  put_part(stack.subspan(before_wrap), 0);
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
