#pragma once

#include <array>
#include <compare>
#include <cstdint>

namespace sonde::arm {

// Where the value is that a register had when its function was called.
struct SavedRegister {
  enum class Place : std::uint8_t { lost, in_register, on_stack };
  Place place = Place::lost;
  std::int32_t at = 0;  // The register's number, or the offset from the CFA.
  friend auto operator<=>(const SavedRegister&, const SavedRegister&) = default;
};

// How to get from one instruction to its function's caller. The CFA is the stack pointer that the caller had.
struct FrameLayout {
  enum class Kind : std::uint8_t {
    called,        // registers[14] is the return address, with the Thumb bit.
    thread_entry,  // There is no caller.
  };
  Kind kind = Kind::called;
  std::uint8_t cfa_register = 13;
  std::int32_t cfa_offset = 0;
  std::array<SavedRegister, 15> registers{};  // Only r4 to r11 and r14 are ever known.
  friend auto operator<=>(const FrameLayout&, const FrameLayout&) = default;
};

}  // namespace sonde::arm
