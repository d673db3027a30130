#pragma once

#include "common/wire/stack_codec.hpp"
#include "daemon/sources/perf/code_maps.hpp"
#include "daemon/sources/perf/register_set.hpp"

namespace sonde {

// Of one sample's registers and stack, keeps what unwinding can need: pointers into the process's own code, pointers
// into the stack nearby, and the mark of a signal frame. The rest becomes a masked_word.
class StackMask final : public wire::StackFilter {
 public:
  // Keeps the references. `registers` are the sample's, and `word_size` is its thread's.
  StackMask(const RegisterSet& set, ByteView registers, WordSize word_size, const ProcessCode& code);

  std::uint64_t kept(std::uint64_t word) const override;
  std::uint32_t kept32(std::uint32_t word) const override;
  // Writes as many bytes as the sample's registers have.
  void put_registers(std::uint8_t* out) const;

 private:
  template <class Word>
  Word kept_word(Word word) const;
  std::uint64_t register_at(std::size_t offset) const;

  RegisterSet::Family family_;
  ByteView registers_;
  const ProcessCode& code_;
  std::uint64_t stack_pointer_;
  std::uint64_t program_counter_;
  std::uint64_t stack_start_ = 0;  // As far as pointers into it are kept.
  std::uint64_t stack_size_ = 0;
  std::uint64_t address_bits_ = UINT64_MAX;
};

}  // namespace sonde
