#pragma once

#include <cstdint>

// What a masked stack copy holds in place of a word or a register that unwinding cannot need. None is an address.
namespace sonde::masked_word {

constexpr std::uint64_t any = 0;
constexpr std::uint64_t not_null = 1;        // Only on PowerPC, where a null word can end the stack.
constexpr std::uint64_t anonymous_code = 2;  // It pointed into code that has no file.

constexpr bool matches(std::uint64_t word) { return word <= anonymous_code; }

}  // namespace sonde::masked_word
