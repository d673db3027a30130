#pragma once

#include "host/code/unwind/step.hpp"

namespace sonde::unwind {

// The form that nearly every rule has: the return address and some registers lie on the stack, near the CFA.
class QuickRule {
 public:
  // Nothing if the rule has another form.
  static std::optional<QuickRule> of(const Isa& isa, const Rule& rule);

  // Does what a successful step() does. If anything is unusual about the frame, it changes nothing and returns false.
  bool step(const Isa& isa, const CopiedStack& stack, Registers& registers) const {
    const std::uint64_t base = registers.values[cfa_slot_];
    const std::uint64_t sp = registers.values[isa.sp];
    const std::uint64_t cfa = base + static_cast<std::uint64_t>(std::int64_t{cfa_offset_});
    const std::uint64_t caller_sp = cfa - static_cast<std::uint64_t>(std::int64_t{isa.cfa_bias});
    const std::uint64_t lowest = cfa + static_cast<std::uint64_t>(std::int64_t{lowest_offset_});
    const std::uint64_t start = lowest - stack.start;
    const ByteView copy = stack.bytes.bytes();
    const bool is_wide = isa.word_size == WordSize::bits64;
    if ((registers.known & slot_bit(cfa_slot_)) == 0 || caller_sp <= sp || lowest < sp) return false;
    if (start > copy.size() || size_ > copy.size() - start) return false;
    if (!is_wide && (cfa | caller_sp | (lowest + size_)) > UINT32_MAX) return false;
    if (stack.is_masked && (masked_word::matches(base) || masked_word::matches(caller_sp))) return false;

    const std::uint8_t* words = copy.data() + start;
    const std::endian order = stack.bytes.abi().byte_order;
    for (const Word word : std::span{words_}.first(count_)) {
      registers.values[word.slot] =
          is_wide ? load<std::uint64_t>(words + word.at, order) : load<std::uint32_t>(words + word.at, order);
    }
    registers.values[isa.sp] = caller_sp;
    registers.known = (registers.known & isa.callee_saved) | restored_ | slot_bit(isa.sp) | slot_bit(isa.pc);
    registers.uncopied &= isa.callee_saved & ~restored_;
    return true;
  }

 private:
  struct Word {
    std::uint8_t slot = 0;
    std::uint8_t at = 0;  // From the lowest.
  };

  SlotSet restored_ = 0;
  std::int32_t cfa_offset_ = 0;
  std::int32_t lowest_offset_ = 0;  // From the CFA.
  std::uint16_t size_ = 0;          // From there to the end of the highest word.
  std::uint8_t cfa_slot_ = 0;
  std::uint8_t count_ = 0;
  std::array<Word, 14> words_{};  // The last is the return address.
};

}  // namespace sonde::unwind
