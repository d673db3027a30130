#include "host/code/isa/x86/disassembler.hpp"

#include <fmt/core.h>

#include "host/code/isa/x86/length.hpp"
#include "host/code/isa/x86/operands.hpp"
#include "host/code/isa/x86/translate.hpp"

namespace sonde::isa::x86 {
namespace {

constexpr std::uint64_t bit(Register number) { return std::uint64_t{1} << number; }

constexpr Convention system_v{
    .stack_pointer = rsp,
    .result = rax,
    .clobbered = bit(rax) | bit(rdx) | bit(rcx) | bit(rsi) | bit(rdi) | bit(8) | bit(9) | bit(10) | bit(11),
    .stack_at_entry = -8,
    .saved_by_callee = bit(rbx) | bit(rbp) | bit(12) | bit(13) | bit(14) | bit(15)};

// Capstone 4 gives these memory operands the wrong width.
std::string operand_text(const cs_insn& instruction) {
  std::string text = instruction.op_str;
  const auto end = text.find(" ptr ");
  const auto mend = [&](const char* width) {
    const auto start = text.rfind(' ', end - 1) + 1;
    return text.replace(start, end - start, width);
  };
  if (end == std::string::npos) return text;
  const std::string_view name = instruction.mnemonic;
  if (name == "comiss" || name == "vcomiss") return mend("dword");
  if (name == "comisd" || name == "vcomisd") return mend("qword");
  return name == "fnstsw" ? mend("word") : text;
}

}  // namespace

Disassembler::Disassembler()
    : capstone_{std::make_unique<Capstone>(CS_ARCH_X86, CS_MODE_64, Capstone::Detail::operands)} {}

Disassembler::~Disassembler() = default;

Item Disassembler::decode(ByteView rest, std::uint64_t address) {
  const auto escaped = escaped_encoding(rest);
  const auto* found = capstone_->decode(rest, address);
  if (found != nullptr && (!escaped || (escaped->length == found->size && !escaped->is_misread))) {
    return {Item::Kind::instruction, address,
            rest.first(found->size), found->mnemonic,
            operand_text(*found),    translate(*found, capstone_->handle())};
  }
  Item item{Item::Kind::undecoded, address, rest.first(escaped ? escaped->length : 1), ".byte", {}, {}};
  for (const auto byte : item.bytes)
    item.operands += fmt::format("{}0x{:02x}", item.operands.empty() ? "" : ", ", byte);
  return item;
}

Listing Disassembler::list(ByteView code, std::uint64_t address) {
  Listing listing{WordSize::bits64, system_v, {}, {}};
  for (std::size_t at = 0; at < code.size(); at += listing.items.back().bytes.size()) {
    listing.items.push_back(decode(code.subspan(at), address + at));
  }
  return listing;
}

}  // namespace sonde::isa::x86
