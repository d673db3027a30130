#pragma once

#include "host/code/isa/effects.hpp"

namespace sonde::isa::powerpc {

constexpr Register link_register = 32;
constexpr Register count_register = 33;

// An instruction's fields, under the names that the Power ISA gives them.
struct Word {
  std::uint32_t bits = 0;

  // Bit 0 is the most significant, as in the manual.
  constexpr unsigned field(unsigned first, unsigned last) const {
    return (bits >> (31 - last)) & ((2U << (last - first)) - 1);
  }
  constexpr unsigned opcode() const { return field(0, 5); }
  constexpr Register rt() const { return static_cast<Register>(field(6, 10)); }
  constexpr Register rs() const { return rt(); }
  constexpr Register ra() const { return static_cast<Register>(field(11, 15)); }
  constexpr Register rb() const { return static_cast<Register>(field(16, 20)); }
  // The manual's (RA|0).
  constexpr Register ra_or_zero() const { return ra() == 0 ? no_register : ra(); }
  constexpr std::int64_t si() const { return sign_extend(bits, 2); }
  constexpr std::int64_t ui() const { return bits & 0xffff; }
  // The extended opcode of an X form, and of an XO form, which gives a bit of it to OE.
  constexpr unsigned x_opcode() const { return field(21, 30); }
  constexpr unsigned xo_opcode() const { return field(22, 30); }
  constexpr bool oe() const { return field(21, 21) != 0; }
  constexpr bool rc() const { return (bits & 1) != 0; }
  constexpr bool lk() const { return rc(); }
};

}  // namespace sonde::isa::powerpc
