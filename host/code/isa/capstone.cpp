#include "host/code/isa/capstone.hpp"

#include <string>

#include "common/base/error.hpp"

namespace sonde::isa {

Capstone::Capstone(cs_arch arch, unsigned mode, Detail detail) {
  if (const auto error = cs_open(arch, static_cast<cs_mode>(mode), &handle_); error != CS_ERR_OK) {
    throw SetupError{std::string{"cannot start the disassembler: "} + cs_strerror(error),
                     "install a Capstone that was built for every architecture"};
  }
  if (detail == Detail::operands) cs_option(handle_, CS_OPT_DETAIL, CS_OPT_ON);
  instruction_ = cs_malloc(handle_);
}

Capstone::~Capstone() {
  cs_free(instruction_, 1);
  cs_close(&handle_);
}

const cs_insn* Capstone::decode(ByteView code, std::uint64_t address) {
  const std::uint8_t* bytes = code.data();
  std::size_t size = code.size();
  return cs_disasm_iter(handle_, &bytes, &size, &address, instruction_) ? instruction_ : nullptr;
}

}  // namespace sonde::isa
