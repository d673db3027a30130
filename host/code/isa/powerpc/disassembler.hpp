#pragma once

#include <memory>

#include "host/code/isa/effects.hpp"

namespace sonde::isa {
class Capstone;
}

namespace sonde::isa::powerpc {

// The e500 gives AltiVec's opcodes to its Signal Processing Engine.
enum class Vectors : bool { altivec, spe };

class PowerpcDisassembler {
 public:
  PowerpcDisassembler(TargetAbi abi, Vectors vectors);
  ~PowerpcDisassembler();

  // `code` is one function. Its fixed registers are the caller's to add.
  Listing list(ByteView code, std::uint64_t address);

 private:
  Item decode(ByteView rest, std::uint64_t address);

  TargetAbi abi_;
  Vectors vectors_;
  std::unique_ptr<Capstone> capstone_;
};

}  // namespace sonde::isa::powerpc
