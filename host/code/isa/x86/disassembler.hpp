#pragma once

#include <memory>

#include "host/code/isa/effects.hpp"

namespace sonde::isa {
class Capstone;
}

namespace sonde::isa::x86 {

// For 64-bit code, in Intel's syntax.
class X86Disassembler {
 public:
  X86Disassembler();
  ~X86Disassembler();

  Listing list(ByteView code, std::uint64_t address);

 private:
  Item decode(ByteView rest, std::uint64_t address);

  std::unique_ptr<Capstone> capstone_;
};

}  // namespace sonde::isa::x86
