#include "host/code/isa/powerpc/add_family.hpp"

#include <fmt/core.h>

#include "host/code/isa/powerpc/text.hpp"

namespace sonde::isa::powerpc {
namespace {

Addition add_immediate(const char* name, Word word, Register source, std::int64_t unit) {
  const auto source_text = source == no_register ? "" : fmt::format("r{}, ", source);
  return {name,
          fmt::format("r{}, {}{}", word.rt(), source_text, immediate_text(word.si())),
          {Effect::Kind::set, word.rt(), {.base = source, .offset = word.si() * unit}}};
}

std::optional<Addition> add_registers(Word word) {
  const auto named = [&](const char* stem) {
    return fmt::format("{}{}{}", stem, word.oe() ? "o" : "", word.rc() ? "." : "");
  };
  const auto two = [&] { return fmt::format("r{}, r{}", word.rt(), word.ra()); };
  const auto three = [&] { return fmt::format("{}, r{}", two(), word.rb()); };
  const Effect sum{Effect::Kind::set, word.rt(), {word.ra(), word.rb()}};
  const Effect with_carry{Effect::Kind::forget, word.rt()};
  switch (word.xo_opcode()) {
    case 266:
      return Addition{named("add"), three(), sum};
    case 10:
      return Addition{named("addc"), three(), sum};
    case 138:
      return Addition{named("adde"), three(), with_carry};
    case 234:
      return Addition{named("addme"), two(), with_carry};
    case 202:
      return Addition{named("addze"), two(), with_carry};
    default:
      break;
  }
  if (word.rc()) return std::nullopt;
  if (word.x_opcode() == 74) return Addition{"addg6s", three(), {Effect::Kind::number, word.rt()}};
  if (word.field(23, 30) != 170) return std::nullopt;
  return Addition{"addex", fmt::format("{}, {}", three(), word.field(21, 22)), with_carry};
}

Addition add_to_pc(Word word, std::uint64_t address) {
  const auto high = sign_extend(word.field(16, 25) << 6 | word.field(11, 15) << 1 | word.field(31, 31), 2);
  const auto value = static_cast<std::int64_t>(address + 4 + static_cast<std::uint64_t>(high * 0x10000));
  return {"addpcis",
          fmt::format("r{}, {}", word.rt(), immediate_text(high)),
          {Effect::Kind::set, word.rt(), {.offset = value}}};
}

}  // namespace

std::optional<Addition> as_addition(Word word, std::uint64_t address) {
  switch (word.opcode()) {
    case 12:
      return add_immediate("addic", word, word.ra(), 1);
    case 13:
      return add_immediate("addic.", word, word.ra(), 1);
    case 14:
      return add_immediate(word.ra() == 0 ? "li" : "addi", word, word.ra_or_zero(), 1);
    case 15:
      return add_immediate(word.ra() == 0 ? "lis" : "addis", word, word.ra_or_zero(), 0x10000);
    case 19:
      return word.field(26, 30) == 2 ? std::optional{add_to_pc(word, address)} : std::nullopt;
    case 31:
      return add_registers(word);
    default:
      return std::nullopt;
  }
}

}  // namespace sonde::isa::powerpc
