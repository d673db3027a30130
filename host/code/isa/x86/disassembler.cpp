#include "host/code/isa/x86/disassembler.hpp"

#include <algorithm>
#include <optional>

#include <fmt/core.h>

#include "common/abi/target.hpp"
#include "common/base/bytes.hpp"
#include "host/code/isa/x86/translate.hpp"

namespace sonde::isa::x86 {
namespace {

struct EscapedEncoding {
  std::size_t length = 0;
  bool is_misread = false;  // Capstone 4 may take it, and give wrong operands.
};

constexpr std::size_t longest_instruction = 15;

bool is_prefix(std::uint8_t byte) {
  constexpr std::string_view legacy = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";
  return (byte & 0xf0) == 0x40 || legacy.find(static_cast<char>(byte)) != std::string_view::npos;
}

// Of the opcodes that follow 0F.
bool lacks_modrm(std::uint8_t opcode) {
  const auto within = [&](unsigned first, unsigned last) { return opcode >= first && opcode <= last; };
  return within(0x04, 0x0c) || opcode == 0x0e || within(0x30, 0x37) || opcode == 0x77 || within(0xa0, 0xa2) ||
         within(0xa8, 0xaa) || within(0xc8, 0xcf);
}

bool has_immediate(std::uint8_t opcode) {
  return (opcode & 0xfc) == 0x70 || opcode == 0x0f || opcode == 0xa4 || opcode == 0xac || opcode == 0xba ||
         opcode == 0xc2 || (opcode >= 0xc4 && opcode <= 0xc6);
}

// Gathers and scatters, of the opcodes that follow 0F 38.
bool has_vector_index(std::uint8_t opcode) {
  return (opcode & 0xfc) == 0x90 || (opcode & 0xfc) == 0xa0 || (opcode & 0xfe) == 0xc6;
}

// Tells whether it had a SIB byte.
bool skip_operand(Cursor& code) {
  const unsigned modrm = code.u8();
  const auto mode = modrm >> 6;
  if (mode == 3) return false;
  const bool has_sib = (modrm & 7) == 4;
  const auto base = has_sib ? code.u8() & 7U : modrm & 7;
  if (mode == 1) code.take(1);
  if (mode == 2 || (mode == 0 && base == 5)) code.take(4);
  return has_sib;
}

// Every instruction newer than Capstone begins with 0F, VEX or EVEX, and those encodings tell their length without
// their meaning. Nothing for any other, and for one that is cut short.
std::optional<EscapedEncoding> escaped_encoding(ByteView code) {
  code = code.first(std::min(code.size(), longest_instruction));
  Cursor cursor{code, std::endian::little};
  auto escape = cursor.u8();
  while (is_prefix(escape)) escape = cursor.u8();

  unsigned map = 1;
  if (escape == 0xc4 || escape == 0x62) map = cursor.u8() & 7U;
  if (escape == 0xc4 || escape == 0xc5 || escape == 0x62) {
    cursor.take(1);
  } else if (escape != 0x0f) {
    return std::nullopt;
  }
  // EVEX's V' bit selects a source among registers 16 to 31. Capstone 4 adds it to any index too, as in a gather.
  const bool has_high_source = escape == 0x62 && (cursor.u8() & 8) == 0;
  auto opcode = cursor.u8();
  if (escape == 0x0f && (opcode == 0x38 || opcode == 0x3a)) {
    map = opcode == 0x38 ? 2 : 3;
    opcode = cursor.u8();
  }

  bool has_sib = false;
  if (escape == 0x0f && map == 1 && (opcode & 0xf0) == 0x80) {
    cursor.take(4);  // A conditional jump.
  } else if (map != 1 || !lacks_modrm(opcode)) {
    has_sib = skip_operand(cursor);
  }
  if (map == 3 || (map == 1 && has_immediate(opcode))) cursor.take(1);
  if (!cursor.ok()) return std::nullopt;
  const bool is_misread = has_high_source && has_sib && !(map == 2 && has_vector_index(opcode));
  return EscapedEncoding{code.size() - cursor.rest().size(), is_misread};
}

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

X86Disassembler::X86Disassembler()
    : capstone_{std::make_unique<Capstone>(CS_ARCH_X86, CS_MODE_64, Capstone::Detail::operands)} {}

X86Disassembler::~X86Disassembler() = default;

Item X86Disassembler::decode(ByteView rest, std::uint64_t address) {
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

Listing X86Disassembler::list(ByteView code, std::uint64_t address) {
  Listing listing{WordSize::bits64, system_v, {}, {}};
  for (std::size_t at = 0; at < code.size(); at += listing.items.back().bytes.size()) {
    listing.items.push_back(decode(code.subspan(at), address + at));
  }
  return listing;
}

}  // namespace sonde::isa::x86
