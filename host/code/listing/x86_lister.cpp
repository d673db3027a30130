#include "host/code/isa/x86/disassembler.hpp"
#include "host/code/listing/lister.hpp"

namespace sonde {
namespace {

class X86Lister final : public Lister {
 public:
  explicit X86Lister(const ElfFile& program) : program_{program} {}

  isa::Listing list(const ElfFunction& function) override {
    return disassembler_.list(function_bytes(program_, function), function.address);
  }

 private:
  const ElfFile& program_;
  isa::x86::X86Disassembler disassembler_;
};

}  // namespace

std::unique_ptr<Lister> x86_lister(const ElfFile& program) { return std::make_unique<X86Lister>(program); }

}  // namespace sonde
