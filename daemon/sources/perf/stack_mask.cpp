#include "daemon/sources/perf/stack_mask.hpp"

#include <algorithm>

#include "common/abi/masked_word.hpp"

namespace sonde {
namespace {

// Around the stack pointer. The encoder keeps a word's verdict while the pointer moves by up to a copy's size. And the
// pointer of a frame that is larger than the copy tells the host why it cannot go on.
constexpr std::uint64_t stack_reach_below = 68 * 1024;
constexpr std::uint64_t stack_reach_above = 256 * 1024;

// Opens a signal frame that has no siginfo (arch/arm/kernel/signal.c).
constexpr std::uint64_t arm_signal_mark = 0x5ac3'c35a;
// A signal can interrupt the helpers in [vectors], for which the kernel writes no task record.
constexpr AddressRanges::Range arm_kernel_helpers{0xffff'0f60, 0xffff'1000};

}  // namespace

StackMask::StackMask(const RegisterSet& set, ByteView registers, WordSize word_size, const ProcessCode& code)
    : StackFilter{word_size, code.version},
      family_{set.family},
      registers_{registers},
      code_{code},
      stack_pointer_{register_at(set.offset_of(set.stack_pointer))},
      program_counter_{register_at(set.offset_of(set.program_counter))} {
  const std::uint64_t highest = word_size == WordSize::bits32 ? UINT32_MAX : UINT64_MAX;
  stack_start_ = less_by(stack_pointer_, stack_reach_below);
  stack_size_ = stack_pointer_ - stack_start_ + std::min(stack_reach_above, highest - stack_pointer_);
  // Pointer authentication signs a return address in the bits above the address space. The loader and the vdso lie
  // near the top of that, which has at least 36 bits.
  if (family_ == RegisterSet::Family::arm && word_size == WordSize::bits64) {
    const auto end = std::max({code.named.end(), code.anonymous.end(), std::uint64_t{1} << 36});
    address_bits_ = UINT64_MAX >> std::countl_zero(end - 1);
  }
}

// A 64-bit kernel may leave anything in the upper half of a 32-bit thread's register.
std::uint64_t StackMask::register_at(std::size_t offset) const {
  const auto value = load<std::uint64_t>(&registers_[offset], std::endian::native);
  return word_size == WordSize::bits32 ? value & UINT32_MAX : value;
}

template <class Word>
Word StackMask::kept_word(Word word) const {
  const auto address = static_cast<Word>(sizeof word == 8 ? word & address_bits_ : word);
  if (word == 0) return 0;
  if (static_cast<Word>(word - static_cast<Word>(stack_start_)) < static_cast<Word>(stack_size_) && word % 4 == 0)
    return word;
  if (code_.named.contain(address)) return address;
  if constexpr (sizeof word == 4) {
    const bool is_arms = word == arm_signal_mark || (word >= arm_kernel_helpers.start && word < arm_kernel_helpers.end);
    if (is_arms && family_ == RegisterSet::Family::arm) return word;
  }
  if (code_.anonymous.contain(address)) return masked_word::anonymous_code;
  return static_cast<Word>(family_ == RegisterSet::Family::ppc ? masked_word::not_null : masked_word::any);
}

std::uint32_t StackMask::kept32(std::uint32_t word) const { return kept_word(word); }

std::uint64_t StackMask::kept(std::uint64_t word) const {
  return word_size == WordSize::bits32 ? kept32(static_cast<std::uint32_t>(word)) : kept_word(word);
}

void StackMask::put_registers(std::uint8_t* out) const {
  const auto put_all = [&]<class Word>(Word stack_pointer, Word program_counter) {
    for (std::size_t offset = 0, size = registers_.size(); offset < size; offset += 8) {
      auto word = static_cast<Word>(load<std::uint64_t>(&registers_[offset], std::endian::native));
      if (word != stack_pointer && word != program_counter) word = kept_word(word);
      const std::uint64_t value = word;
      std::memcpy(out + offset, &value, sizeof value);
    }
  };
  if (word_size == WordSize::bits64) return put_all(stack_pointer_, program_counter_);
  put_all(static_cast<std::uint32_t>(stack_pointer_), static_cast<std::uint32_t>(program_counter_));
}

}  // namespace sonde
