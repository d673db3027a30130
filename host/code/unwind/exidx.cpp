// The format is that of the "Exception Handling ABI for the Arm Architecture".
#include "host/code/unwind/exidx.hpp"

#include <elf.h>

#include <algorithm>
#include <utility>

#include <dwarf.h>

#include "host/code/unwind/arm/program_text.hpp"

namespace sonde::unwind {
namespace {

constexpr std::uint32_t cannot_unwind = 1;
constexpr std::uint32_t is_compact = 0x8000'0000;

// The unwinding instructions of the entry whose second word is at `place`.
std::optional<Bytes> instructions_of(const ElfFile& program, std::uint64_t place) {
  const auto word_at = [&](std::uint64_t address) {
    return TargetReader{program.bytes_from(address), program.abi()}.unsigned_at(0, 4);
  };
  auto word = word_at(place);
  if (!word || word == cannot_unwind) return std::nullopt;
  const bool is_inline = (*word & is_compact) != 0;
  if (!is_inline) word = word_at(place = arm::prel31(place, *word));
  if (!word) return std::nullopt;

  std::size_t first_bytes = 3;
  std::uint64_t more_words = 0;
  if ((*word & is_compact) == 0) {  // A personality routine's address. GCC and Clang follow it with a count.
    if (word = word_at(place += 4); !word) return std::nullopt;
    more_words = *word >> 24;
  } else if (const auto model = *word >> 24 & 0x7f; model != 0) {
    first_bytes = 2;
    more_words = *word >> 16 & 0xff;
    if (model > 2 || (is_inline && more_words != 0)) return std::nullopt;
  }
  Bytes instructions;
  append_unsigned(instructions, *word, first_bytes, std::endian::big);
  for (; more_words != 0; --more_words) {
    if (word = word_at(place += 4); !word) return std::nullopt;
    append_unsigned(instructions, *word, 4, std::endian::big);
  }
  return instructions;
}

// An address, as an offset from a register of the frame or from a word that was loaded through one.
struct Pointer {
  Expression base;
  std::uint32_t offset = 0;

  Expression sum() const {
    auto expression = base;
    expression.push_back({DW_OP_plus_uconst, 0, offset});
    return expression;
  }
};

// Runs the instructions on symbols instead of values, so that their effect can be kept.
class ExidxInterpreter {
 public:
  explicit ExidxInterpreter(ByteView instructions) : rest_{instructions} {}

  std::optional<Rule> run() {
    while (!rest_.empty() && is_valid_) perform(next());
    return is_valid_ ? std::optional{rule()} : std::nullopt;
  }

 private:
  std::uint32_t next() {
    if (rest_.empty()) is_valid_ = false;
    return is_valid_ ? std::exchange(rest_, rest_.subspan(1)).front() : 0;
  }

  void point_at(std::uint8_t slot) {
    Expression base{{DW_OP_bregx, slot, 0}};
    if (popped_[slot]) {
      base = popped_[slot]->sum();
      base.push_back({DW_OP_deref_size, 0, 4});
    }
    is_plain_ = is_plain_ && std::ranges::none_of(popped_, [](const auto& each) { return each.has_value(); });
    is_valid_ = is_valid_ && base.size() < 16;
    vsp_ = {std::move(base)};
  }

  void pop(std::uint32_t registers) {
    is_valid_ = is_valid_ && registers != 0;
    for (std::size_t slot = 0; slot < popped_.size(); ++slot) {
      if ((registers >> slot & 1) == 0) continue;
      popped_[slot] = vsp_;
      vsp_.offset += 4;
    }
    if ((registers >> arm::sp & 1) != 0) point_at(arm::sp);
  }

  void perform(std::uint32_t code) {
    const auto low = code & 15;
    if (code < 0x80) {
      const auto bytes = (code & 0x3f) * 4 + 4;
      vsp_.offset += code < 0x40 ? bytes : 0 - bytes;
    } else if (code < 0x90) {
      pop((low << 8 | next()) << 4);
    } else if (code < 0xa0 && low != arm::sp && low != arm::pc) {
      point_at(static_cast<std::uint8_t>(low));
    } else if (code >> 4 == 0xa) {
      pop(((2U << (low & 7)) - 1) << 4 | (low >> 3) << arm::lr);
    } else if (code == 0xb0) {
      rest_ = {};
    } else if (code == 0xb1) {
      const auto registers = next();
      pop(registers < 16 ? registers : 0);
    } else {
      vsp_.offset += bytes_skipped_by(code);
    }
  }

  // Large frames, and the registers of the floating-point unit and of iWMMXt.
  std::uint32_t bytes_skipped_by(std::uint32_t code) {
    if (code == 0xb2) {
      std::uint32_t words = 0;
      for (std::uint32_t shift = 0, byte = 0x80; byte >= 0x80 && shift < 32; shift += 7) {
        byte = next();
        words |= (byte & 0x7f) << shift;
      }
      return 0x204 + words * 4;
    }
    if (code == 0xb3) return (next() & 15) * 8 + 12;
    if (code >> 3 == 0xb8 >> 3) return (code & 7) * 8 + 12;
    if (code == 0xc6 || code == 0xc8 || code == 0xc9) return (next() & 15) * 8 + 8;
    if (code == 0xc7) return static_cast<std::uint32_t>(std::popcount(next() & 15)) * 4;
    if (code >> 3 == 0xc0 >> 3 || code >> 3 == 0xd0 >> 3) return (code & 7) * 8 + 8;
    is_valid_ = false;
    return 0;
  }

  Rule rule() const {
    Rule rule;
    rule.method = UnwindMethod::exidx;
    rule.cfa_slot = vsp_.base.front().slot;
    rule.cfa_offset = static_cast<std::int32_t>(vsp_.offset);
    if (!is_plain_) {
      rule.cfa_expression = 0;
      rule.expressions.push_back(vsp_.base);
    }
    const auto place_of = [&](std::uint8_t slot) {
      if (!popped_[slot]) return RegisterRule::in_register(slot);
      if (is_plain_) return RegisterRule::at_cfa(static_cast<std::int32_t>(popped_[slot]->offset - vsp_.offset));
      rule.expressions.push_back(popped_[slot]->sum());
      return RegisterRule{RegisterRule::Kind::at_expression, static_cast<std::int32_t>(rule.expressions.size() - 1)};
    };
    rule.return_address = place_of(popped_[arm::pc] ? arm::pc : arm::lr);
    for (std::uint8_t slot = 4; slot <= 11; ++slot) {
      if (popped_[slot]) rule.saved.push_back({slot, place_of(slot)});
    }
    return rule;
  }

  ByteView rest_;
  Pointer vsp_{{{DW_OP_bregx, arm::sp, 0}}};
  std::array<std::optional<Pointer>, 16> popped_;
  bool is_plain_ = true;  // One register is the base of every address.
  bool is_valid_ = true;
};

}  // namespace

std::optional<Rule> exidx_rule_at(const ElfFile& program, std::uint64_t address) {
  const auto table = program.segment(PT_ARM_EXIDX);
  if (!table) return std::nullopt;
  std::size_t low = 0;
  for (std::size_t high = table->bytes.size() / 8; low < high;) {
    const auto middle = low + (high - low) / 2;
    const auto word = load<std::uint32_t>(&table->bytes[middle * 8], program.abi().byte_order);
    if ((arm::prel31(table->address + middle * 8, word) & ~1U) <= address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  const auto instructions = low != 0 ? instructions_of(program, table->address + low * 8 - 4) : std::nullopt;
  return instructions ? ExidxInterpreter{*instructions}.run() : std::nullopt;
}

}  // namespace sonde::unwind
