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

std::uint64_t StackMask::kept(std::uint64_t word) const {
  if (word == 0) return 0;
  if (word % 4 == 0 && word - stack_pointer_ + stack_reach_below < stack_reach_below + stack_reach_above) return word;
  const auto address = word & address_bits_;
  if (code_.named.contain(address)) return address;
  if (family_ == RegisterSet::Family::arm && word_size == WordSize::bits32) {
    if (word == arm_signal_mark || (word >= arm_kernel_helpers.start && word < arm_kernel_helpers.end)) return word;
  }
  if (code_.anonymous.contain(address)) return masked_word::anonymous_code;
  return family_ == RegisterSet::Family::ppc ? masked_word::not_null : masked_word::any;
}

void StackMask::put_registers(std::uint8_t* out) const {
  for (std::size_t offset = 0; offset < registers_.size(); offset += 8) {
    auto value = register_at(offset);
    if (value != stack_pointer_ && value != program_counter_) value = kept(value);
    std::memcpy(out + offset, &value, sizeof value);
  }
}

}  // namespace sonde
