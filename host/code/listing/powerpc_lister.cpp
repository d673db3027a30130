#include <map>

#include "host/code/isa/powerpc/disassembler.hpp"
#include "host/code/isa/powerpc/word.hpp"
#include "host/code/listing/lister.hpp"

namespace sonde {
namespace {

// ELFv1 describes a function by its code's address, its TOC pointer and a third word, which the linker may drop.
class Descriptors {
 public:
  explicit Descriptors(const ElfFile& program) {
    const auto section = program.section(".opd");
    if (!section || program.abi().word_size != WordSize::bits64) return;
    start_ = section->address;
    table_ = {program.section_bytes(".opd"), program.abi()};
    for (std::uint64_t at = 0; at + 16 <= table_.bytes().size();) {
      if (word_at(at) != 0 && word_at(at + 8) != 0) tocs_.emplace(word_at(at), word_at(at + 8));
      at += word_at(at + 16) == 0 ? 24U : 16U;
    }
  }

  // `address` itself, unless it is a descriptor's.
  std::uint64_t code_of(std::uint64_t address) const {
    return table_.unsigned_at(address - start_, 8).value_or(address);
  }

  std::optional<std::uint64_t> toc_of(std::uint64_t code) const {
    const auto found = tocs_.find(code);
    return found != tocs_.end() ? std::optional{found->second} : std::nullopt;
  }

 private:
  std::uint64_t word_at(std::uint64_t offset) const { return table_.unsigned_at(offset, 8).value_or(0); }

  std::uint64_t start_ = 0;
  TargetReader table_{{}, {WordSize::bits64, std::endian::big}};
  std::map<std::uint64_t, std::uint64_t> tocs_;
};

// An ELFv2 function begins by computing its TOC pointer: from r12, which holds its address, or from nothing.
std::optional<std::uint64_t> toc_from_entry(const TargetReader& code, std::uint64_t address) {
  const isa::powerpc::Word high{static_cast<std::uint32_t>(code.unsigned_at(0, 4).value_or(0))};
  const isa::powerpc::Word low{static_cast<std::uint32_t>(code.unsigned_at(4, 4).value_or(0))};
  if (high.opcode() != 15 || high.rt() != 2 || (high.ra() != 12 && high.ra() != 0)) return std::nullopt;
  if (low.opcode() != 14 || low.rt() != 2 || low.ra() != 2) return std::nullopt;
  return (high.ra() == 12 ? address : 0) + static_cast<std::uint64_t>(high.si() * 0x10000 + low.si());
}

// The file's first TOC pointer or, in 32 bits, the base of its small data.
std::optional<std::uint64_t> data_base(const ElfFile& program, const ElfFile* symtab) {
  const bool is_wide = program.abi().word_size == WordSize::bits64;
  if (symtab != nullptr) {
    if (const auto value = symtab->symbol_value(is_wide ? ".TOC." : "_SDA_BASE_")) return value;
  }
  const auto got = is_wide ? program.section(".got") : std::nullopt;
  return got ? std::optional{got->address + 0x8000} : std::nullopt;
}

// The assembler notes each auxiliary unit that the code uses: after 20 bytes, a word of its number and revision.
isa::powerpc::Vectors vectors_of(const ElfFile& program) {
  const TargetReader note{program.section_bytes(".PPC.EMB.apuinfo"), program.abi()};
  for (std::uint64_t at = 20; const auto unit = note.unsigned_at(at, 4); at += 4) {
    if (*unit >> 16 == 0x100 || *unit >> 16 == 0x101) return isa::powerpc::Vectors::spe;
  }
  return isa::powerpc::Vectors::altivec;
}

class PowerPcLister final : public Lister {
 public:
  PowerPcLister(const ElfFile& program, const ElfFile* symtab)
      : program_{program},
        disassembler_{program.abi(), vectors_of(program)},
        descriptors_{program},
        data_base_{data_base(program, symtab)},
        is_kernel_{program.section(".init.text").has_value()} {}

  isa::Listing list(const ElfFunction& function) override {
    ElfFunction body = function;
    body.address = descriptors_.code_of(function.address);
    const auto code = function_bytes(program_, body);
    auto listing = disassembler_.list(code, body.address);

    const bool is_wide = listing.word_size == WordSize::bits64;
    const isa::Register data_register = is_wide ? 2 : 13;
    const isa::Register thread_register = is_wide ? 13 : 2;
    // A large program has several TOCs.
    auto base = descriptors_.toc_of(body.address);
    if (!base && is_wide) base = toc_from_entry({code, program_.abi()}, body.address);
    if (!base) base = data_base_;
    if (base) listing.fixed.push_back({data_register, {.offset = static_cast<std::int64_t>(*base)}});
    // The kernel keeps its current task or its CPU's data there.
    if (!is_kernel_) listing.fixed.push_back({thread_register, {.base = isa::thread_pointer}});
    return listing;
  }

 private:
  const ElfFile& program_;
  isa::powerpc::PowerpcDisassembler disassembler_;
  Descriptors descriptors_;
  std::optional<std::uint64_t> data_base_;
  bool is_kernel_;
};

}  // namespace

std::unique_ptr<Lister> powerpc_lister(const ElfFile& program, const ElfFile* symtab) {
  return std::make_unique<PowerPcLister>(program, symtab);
}

}  // namespace sonde
