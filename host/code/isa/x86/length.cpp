#include "host/code/isa/x86/length.hpp"

#include <algorithm>

#include "common/abi/cursor.hpp"

namespace sonde::isa::x86 {
namespace {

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

}  // namespace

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

}  // namespace sonde::isa::x86
