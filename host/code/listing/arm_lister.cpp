#include <algorithm>

#include <fmt/core.h>

#include "host/code/isa/arm/printer.hpp"
#include "host/code/isa/arm/translate.hpp"
#include "host/code/listing/arm_layout.hpp"
#include "host/code/listing/inline_data.hpp"
#include "host/code/listing/lister.hpp"

namespace sonde {
namespace {

class ArmLister : public Lister {
 public:
  ArmLister(const ElfFile& program, const ElfFile* symtab)
      : program_{program}, code_order_{arm::code_order_of(program)}, layout_{program, symtab}, printer_{code_order_} {}

  isa::Listing list(const ElfFunction& function) override {
    isa::Listing listing{WordSize::bits32, arm::convention, {}, {}};
    if (function.address > UINT32_MAX || function.address % 2 != 0) return listing;
    const auto start = static_cast<std::uint32_t>(function.address);
    const auto bytes = function_bytes(program_, function);
    const auto size = std::min<std::uint64_t>(bytes.size(), UINT32_MAX - start);
    arm::IfThenBlock block;
    for (const auto& piece : layout_.pieces_of(start | (function.is_thumb ? 1 : 0), static_cast<std::uint32_t>(size))) {
      auto& item = listing.items.emplace_back();
      item.address = piece.address;
      item.bytes = bytes.subspan(piece.address - start, piece.size);
      if (piece.set != arm::InstructionSet::thumb) block = {};
      if (piece.set) {
        fill_instruction(item, piece, *piece.set, block);
      } else {
        show_as_data(item, program_.abi());
      }
    }
    return listing;
  }

 private:
  void fill_undecoded(isa::Item& item, arm::InstructionSet set) const {
    const TargetReader code{item.bytes, {WordSize::bits32, code_order_}};
    const std::size_t unit = set == arm::InstructionSet::arm ? 4 : 2;
    item.kind = isa::Item::Kind::undecoded;
    item.mnemonic = unit == 4 ? ".inst" : item.bytes.size() == 4 ? ".inst.w" : ".inst.n";
    item.operands = "0x";
    for (std::size_t at = 0; at < item.bytes.size(); at += unit) {
      item.operands += fmt::format("{:0{}x}", code.unsigned_at(at, unit).value_or(0), 2 * unit);
    }
  }

  void fill_instruction(isa::Item& item, const arm::Piece& piece, arm::InstructionSet set, arm::IfThenBlock& block) {
    const bool has_text = printer_.print(item, set, block);
    const auto decoded = arm::decode(set, item.bytes, code_order_, piece.address);
    auto instruction = arm::translate(decoded, set, piece.address, block);
    if (!has_text) return fill_undecoded(item, set);
    for (const auto pointer : piece.cases) instruction.targets.push_back(arm::without_thumb_bit(pointer));
    if (!piece.cases.empty()) instruction.flow = isa::Flow::jump;
    if (piece.calls) instruction.flow = isa::Flow::call;
    item.instruction = std::move(instruction);
    show_literal(item, program_);
  }

  const ElfFile& program_;
  std::endian code_order_;
  arm::Layout layout_;
  arm::ArmPrinter printer_;
};

}  // namespace

std::unique_ptr<Lister> arm_lister(const ElfFile& program, const ElfFile* symtab) {
  return std::make_unique<ArmLister>(program, symtab);
}

}  // namespace sonde
