#include <algorithm>

#include <fmt/core.h>

#include "host/code/isa/arm/printer.hpp"
#include "host/code/isa/arm/translate.hpp"
#include "host/code/listing/inline_data.hpp"
#include "host/code/listing/lister.hpp"
#include "host/code/unwind/arm/code_table.hpp"
#include "host/code/unwind/arm/execute.hpp"
#include "host/code/unwind/arm/jump_table.hpp"

namespace sonde::arm {
namespace {

// An instruction, or up to a word of data.
struct Piece {
  std::uint32_t address = 0;
  std::uint32_t size = 0;
  std::optional<InstructionSet> set{};  // Nothing for data.
  std::vector<std::uint32_t> cases{};   // Where its jump table leads, with the Thumb bit.
  bool calls = false;                   // It is a jump that follows MOV LR, PC.
};

// Tells a function's instructions from its literals and jump tables.
class Layout {
 public:
  Layout(const ElfFile& program, const ElfFile* symtab) : text_{program}, cells_{text_}, mapping_{symtab} {}

  const ProgramText& text() const { return text_; }
  // They cover the `size` bytes at `pointer`, which has the Thumb bit.
  std::vector<Piece> pieces_of(std::uint32_t pointer, std::uint32_t size) const;

 private:
  class Sweep;

  ProgramText text_;
  CodeTable cells_;
  MappingSymbols mapping_;
};

// Reads a function from top to bottom, following constants along each straight run of instructions.
class Layout::Sweep {
 public:
  Sweep(const Layout& layout, std::uint32_t pointer, std::uint32_t size)
      : layout_{layout}, start_{without_thumb_bit(pointer)}, first_set_{set_of(pointer)}, data_sizes_(size) {
    // Mapping symbols that were stripped in part would make data of the function, or code of the wrong kind.
    const auto first = layout.mapping_.at(start_);
    is_mapped_ = first && first->content != Content::data && (first->content == Content::thumb || pointer % 2 == 0);
  }

  std::vector<Piece> run() {
    auto pieces = pass();
    return took_data_for_code_ && !is_mapped_ ? pass() : pieces;
  }

 private:
  using Content = MappingSymbols::Content;

  std::uint32_t size() const { return static_cast<std::uint32_t>(data_sizes_.size()); }

  std::vector<Piece> pass() {
    std::vector<Piece> pieces;
    set_ = first_set_;
    cases_left_ = size();
    end_run();
    for (offset_ = 0; offset_ < size(); offset_ += pieces.back().size) pieces.push_back(next_piece());
    return pieces;
  }

  Piece next_piece() {
    const auto address = start_ + offset_;
    auto room = size() - offset_;
    bool is_data = data_sizes_[offset_] != 0;
    if (const auto stretch = layout_.mapping_.at(address); stretch && is_mapped_) {
      room = static_cast<std::uint32_t>(std::min<std::uint64_t>(room, stretch->end - address));
      is_data = stretch->content == Content::data;
      set_ = stretch->content == Content::thumb ? InstructionSet::thumb : InstructionSet::arm;
    }
    if (is_data) return data(room);
    const auto pointer = address | (set_ == InstructionSet::thumb ? 1 : 0);
    const ArmInstruction instruction = layout_.text_.instruction_at(pointer);
    if (address % 2 != 0 || instruction.size == 0 || instruction.size > room) return data(room);
    if (!is_mapped_ && instruction.size == 4 && data_sizes_[offset_ + 2] != 0) return data(2);
    Piece piece{address, instruction.size, set_};
    follow(instruction, pointer, piece);
    return piece;
  }

  Piece data(std::uint32_t room) {
    end_run();
    const auto address = start_ + offset_;
    std::uint32_t bytes = data_sizes_[offset_] != 0 ? data_sizes_[offset_] : 4;
    while (bytes > room || address % bytes != 0) bytes /= 2;
    return {address, bytes};
  }

  void end_run() {
    state_ = {};
    block_ = {};
  }

  void mark_data(std::uint32_t address, std::uint32_t bytes, std::uint32_t unit) {
    const auto first = address - start_;
    if (first >= size() || first == 0) return;
    took_data_for_code_ |= first < offset_ && data_sizes_[first] == 0;
    std::fill_n(data_sizes_.begin() + static_cast<std::ptrdiff_t>(first), std::min(bytes, size() - first),
                static_cast<std::uint8_t>(unit));
  }

  void note_literal(const ArmInstruction& instruction, std::uint32_t pointer) {
    const RegisterValue base = operand(state_, instruction.source, pointer);
    if (instruction.meaning() != Operation::load || !base.is(RegisterValue::Kind::constant)) return;
    if (instruction.index != no_register && !instruction.index_use.is_step) return;
    mark_data(base.number + instruction.value, instruction.bytes,
              std::bit_floor(std::min<std::uint32_t>(instruction.bytes, 4)));
  }

  void note_table(const ArmInstruction& instruction, std::uint32_t pointer, RegisterValue target, Piece& piece) {
    if (cases_left_ == 0) return;
    auto table = find_jump_table(instruction, pointer, target, state_, layout_.text_, layout_.cells_);
    // An entry takes a byte at least, so only tables that overlap can use this up.
    cases_left_ -= std::min(cases_left_, table.targets.size());
    if (table.targets.empty()) return;
    piece.cases = std::move(table.targets);
    if (table.data_bytes == 0) return;
    const auto unit = instruction.operation == Operation::table_branch ? instruction.bytes : 4U;
    mark_data(table.address, table.data_bytes + table.data_bytes % 2, unit);
  }

  void follow(const ArmInstruction& instruction, std::uint32_t pointer, Piece& piece) {
    const auto operation = instruction.operation;
    const bool is_certain = (block_.is_active() ? block_.next_condition() : instruction.condition) == always;
    if (operation == Operation::if_then) block_.start(instruction.value);
    note_literal(instruction, pointer);
    const FrameState before = state_;
    const auto jump = execute(instruction, pointer, layout_.text_, state_).jump;
    if (jump || operation == Operation::table_branch) {
      state_ = before;
      piece.calls = state_[lr] == RegisterValue::constant(pointer + instruction.size);
      note_table(instruction, pointer, jump.value_or(RegisterValue{}), piece);
    }
    if (operation == Operation::exchange && instruction.source == pc) leaves_thumb_at_ = piece.address + 4;
    if (piece.address + piece.size == leaves_thumb_at_) set_ = InstructionSet::arm;
    if (piece.calls || operation == Operation::call || operation == Operation::call_register) {
      state_.return_from_call();
    } else if (is_certain && (jump || operation == Operation::table_branch || operation == Operation::branch)) {
      end_run();
    }
  }

  const Layout& layout_;
  std::uint32_t start_;
  InstructionSet first_set_;
  std::vector<std::uint8_t> data_sizes_;  // For each byte that is read as data, the size of its entry.
  bool is_mapped_ = false;
  bool took_data_for_code_ = false;  // A load reached back to it.

  std::uint32_t offset_ = 0;
  InstructionSet set_ = InstructionSet::arm;
  std::uint32_t leaves_thumb_at_ = 0;
  std::size_t cases_left_ = 0;
  FrameState state_;
  IfThenBlock block_;
};

std::vector<Piece> Layout::pieces_of(std::uint32_t pointer, std::uint32_t size) const {
  return Sweep{*this, pointer, size}.run();
}

}  // namespace
}  // namespace sonde::arm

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
