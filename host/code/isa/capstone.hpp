#pragma once

#include <capstone/capstone.h>

#include "common/base/bytes.hpp"

// For the ISAs' sources only: the library's header is large.
namespace sonde::isa {

class Capstone {
 public:
  enum class Detail : bool { text_only, operands };
  // `mode` is a set of cs_mode's bits. Throws if the library was built without the architecture.
  Capstone(cs_arch arch, unsigned mode, Detail detail);
  Capstone(const Capstone&) = delete;
  Capstone& operator=(const Capstone&) = delete;
  ~Capstone();

  // The instruction at the start of `code`, until the next call. Null if Capstone rejects it.
  const cs_insn* decode(ByteView code, std::uint64_t address);
  csh handle() const { return handle_; }

 private:
  csh handle_ = 0;
  cs_insn* instruction_ = nullptr;
};

}  // namespace sonde::isa
