#include "host/code/isa/arm64/printer.hpp"

#include <algorithm>
#include <array>

namespace sonde::arm64 {
namespace {

struct Name {
  std::uint32_t bits = 0;
  const char* mnemonic = "";
  const char* operands = "";
};

// What -mbranch-protection puts in most functions. Capstone 4 rejects some, and calls the others "hint".
constexpr std::array<Name, 12> later_names{{
    {0xd503233f, "paciasp"},
    {0xd503237f, "pacibsp"},
    {0xd50323bf, "autiasp"},
    {0xd50323ff, "autibsp"},
    {0xd50320ff, "xpaclri"},
    {0xd65f0bff, "retaa"},
    {0xd65f0fff, "retab"},
    {0xd503241f, "bti"},
    {0xd503245f, "bti", "c"},
    {0xd503249f, "bti", "j"},
    {0xd50324df, "bti", "jc"},
    {0x00000000, "udf", "#0"},
}};

}  // namespace

bool Arm64Printer::print(isa::Item& item) {
  const auto bits = load<std::uint32_t>(item.bytes.data(), std::endian::little);
  if (const auto* name = std::ranges::find(later_names, bits, &Name::bits); name != later_names.end()) {
    item.mnemonic = name->mnemonic;
    item.operands = name->operands;
    return true;
  }
  const cs_insn* text = capstone_.decode(item.bytes, item.address);
  if (text == nullptr) return false;
  item.mnemonic = text->mnemonic;
  item.operands = text->op_str;
  return true;
}

}  // namespace sonde::arm64
