#pragma once

#include <memory>

#include "host/isa/effects.hpp"

namespace sonde::isa {
class Capstone;
}

namespace sonde::isa::powerpc {

class Disassembler {
 public:
  explicit Disassembler(TargetAbi abi);
  ~Disassembler();

  // `code` is one function. Its fixed registers are the caller's to add.
  Listing list(ByteView code, std::uint64_t address);

 private:
  Item decode(ByteView rest, std::uint64_t address);

  TargetAbi abi_;
  std::unique_ptr<Capstone> capstone_;
};

}  // namespace sonde::isa::powerpc
