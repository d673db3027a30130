#include "host/code/unwind/quick_step.hpp"

#include <algorithm>

namespace sonde::unwind {

std::optional<QuickRule> QuickRule::of(const Isa& isa, const Rule& rule) {
  QuickRule quick;
  if (rule.kind != Rule::Kind::called || rule.cfa_expression || rule.saved.size() >= quick.words_.size() ||
      rule.return_address.kind != RegisterRule::Kind::at_cfa || (isa.callee_saved & slot_bit(isa.sp)) != 0) {
    return std::nullopt;
  }
  std::int64_t lowest = rule.return_address.number;
  std::int64_t highest = lowest;
  for (const Saved& saved : rule.saved) {
    if (saved.place.kind != RegisterRule::Kind::at_cfa || saved.slot == isa.sp) return std::nullopt;
    lowest = std::min<std::int64_t>(lowest, saved.place.number);
    highest = std::max<std::int64_t>(highest, saved.place.number);
    quick.restored_ |= slot_bit(saved.slot);
  }
  if (highest - lowest > UINT8_MAX) return std::nullopt;

  const auto add = [&](std::uint8_t slot, RegisterRule place) {
    quick.words_[quick.count_++] = {slot, static_cast<std::uint8_t>(place.number - lowest)};
  };
  for (const Saved& saved : rule.saved) add(saved.slot, saved.place);
  add(isa.pc, rule.return_address);
  quick.cfa_slot_ = rule.cfa_slot;
  quick.cfa_offset_ = rule.cfa_offset;
  quick.lowest_offset_ = static_cast<std::int32_t>(lowest);
  quick.size_ = static_cast<std::uint16_t>(static_cast<std::size_t>(highest - lowest) + isa.word_bytes());
  return quick;
}

}  // namespace sonde::unwind
