#include "host/code/unwind/cfi.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "host/code/unwind/step.hpp"

namespace sonde::unwind {
namespace {

using DwarfOps = std::span<const Dwarf_Op>;

// Folds DWARF's many spellings of an operation into the one that evaluate() knows.
std::optional<ExpressionStep> translate(const Isa& isa, const Dwarf_Op& op, DwarfOps all) {
  const auto plain = [](int code, std::uint64_t operand) {
    return ExpressionStep{static_cast<std::uint8_t>(code), 0, operand};
  };
  const auto based = [&](std::uint64_t number, std::uint64_t offset) -> std::optional<ExpressionStep> {
    const auto slot = isa.slot_of(number);
    return slot ? std::optional{ExpressionStep{DW_OP_bregx, *slot, offset}} : std::nullopt;
  };
  const unsigned code = op.atom;
  if (code >= DW_OP_lit0 && code <= DW_OP_lit31) return plain(DW_OP_constu, code - DW_OP_lit0);
  if (code >= DW_OP_const1u && code <= DW_OP_consts) return plain(DW_OP_constu, op.number);
  if (code >= DW_OP_breg0 && code <= DW_OP_breg31) return based(code - DW_OP_breg0, op.number);
  if (code == DW_OP_bregx) return based(op.number, op.number2);
  if (code == DW_OP_deref) return plain(DW_OP_deref_size, isa.word_bytes());
  if (code == DW_OP_dup || code == DW_OP_over) return plain(DW_OP_pick, code == DW_OP_over ? 1 : 0);
  if (code != DW_OP_skip && code != DW_OP_bra) return plain(op.atom, op.number);

  const auto target = op.offset + 3 + static_cast<std::uint64_t>(sign_extend(op.number, 2));
  const auto found = std::ranges::find(all, target, &Dwarf_Op::offset);
  const bool is_end = static_cast<std::int64_t>(target) > static_cast<std::int64_t>(all.back().offset);
  if (found == all.end() && !is_end) return std::nullopt;
  return plain(op.atom, static_cast<std::uint64_t>(found - all.begin()));
}

std::optional<std::uint8_t> add_expression(const Isa& isa, DwarfOps ops, Rule& rule) {
  if (ops.size() > most_expression_steps) return std::nullopt;
  Expression expression;
  for (const auto& op : ops) {
    const auto operation = translate(isa, op, ops);
    if (!operation) return std::nullopt;
    expression.push_back(*operation);
  }
  rule.expressions.push_back(std::move(expression));
  return static_cast<std::uint8_t>(rule.expressions.size() - 1);
}

std::optional<std::int32_t> small_offset(std::uint64_t number) {
  const auto offset = static_cast<std::int64_t>(number);
  return std::in_range<std::int32_t>(offset) ? std::optional{static_cast<std::int32_t>(offset)} : std::nullopt;
}

bool read_cfa(const Isa& isa, Dwarf_Frame* row, Rule& rule) {
  Dwarf_Op* ops = nullptr;
  std::size_t count = 0;
  if (dwarf_frame_cfa(row, &ops, &count) != 0 || count == 0) return false;
  if (count > 1 || ops->atom != DW_OP_bregx) {
    rule.cfa_expression = add_expression(isa, {ops, count}, rule);
    return rule.cfa_expression.has_value();
  }
  const auto slot = isa.slot_of(ops->number);
  const auto offset = small_offset(ops->number2);
  rule.cfa_slot = slot.value_or(0);
  rule.cfa_offset = offset.value_or(0);
  return slot && offset;
}

RegisterRule place_from(const Isa& isa, DwarfOps ops, Rule& rule) {
  if (ops.front().atom == DW_OP_regx) {
    const auto slot = isa.slot_of(ops.front().number);
    return slot ? RegisterRule::in_register(*slot) : RegisterRule{};
  }
  const bool is_value = ops.back().atom == DW_OP_stack_value;
  if (is_value) ops = ops.first(ops.size() - 1);
  if (!ops.empty() && ops.front().atom == DW_OP_call_frame_cfa &&
      (ops.size() == 1 || (ops.size() == 2 && ops.back().atom == DW_OP_plus_uconst))) {
    const auto offset = small_offset(ops.size() == 2 ? ops.back().number : 0);
    return offset ? RegisterRule{is_value ? RegisterRule::Kind::cfa_plus : RegisterRule::Kind::at_cfa, *offset}
                  : RegisterRule{};
  }
  const auto index = add_expression(isa, ops, rule);
  return index ? RegisterRule{is_value ? RegisterRule::Kind::expression : RegisterRule::Kind::at_expression, *index}
               : RegisterRule{};
}

struct CfiColumn {
  std::optional<RegisterRule> place;  // Nothing if the register has kept its value, or is undefined.
  bool is_undefined = false;
};

CfiColumn read_column(const Isa& isa, Dwarf_Frame* row, int number, Rule& rule) {
  std::array<Dwarf_Op, 3> room{};
  Dwarf_Op* ops = nullptr;
  std::size_t count = 0;
  if (dwarf_frame_register(row, number, room.data(), &ops, &count) != 0) return {RegisterRule{}};
  if (count == 0) return {std::nullopt, ops != nullptr};
  return {place_from(isa, {ops, count}, rule)};
}

// Whether a row of x86 code begins just after a pop or a leave.
bool follows_pop(const ElfFile& program, std::uint64_t row_start) {
  const auto byte = code_at(program, row_start - 1, 1, std::endian::big).value_or(0);
  return (byte & 0xf8) == 0x58 || byte == 0xc9;
}

// The linker leaves the entries of functions that it discarded in .debug_frame, at address 0. A long one overlaps the
// first real code of a position-independent file, and libdw may then give either. Opening the DWARF has unpacked
// `section`.
std::uint64_t end_of_discarded_entries(const ElfFile& debug, const ElfSection& section) {
  Elf_Data* data = elf_getdata(elf_getscn(debug.handle(), section.index), nullptr);
  const auto* ident = reinterpret_cast<const unsigned char*>(elf_getident(debug.handle(), nullptr));
  if (data == nullptr || data->d_buf == nullptr || ident == nullptr) return 0;
  const auto word = debug.abi().word_bytes();
  std::uint64_t end = 0;
  Dwarf_CFI_Entry entry{};
  for (Dwarf_Off at = 0, next = 0; dwarf_next_cfi(ident, data, false, at, &next, &entry) == 0 && next > at; at = next) {
    if (dwarf_cfi_cie_p(&entry) || entry.fde.end < entry.fde.start) continue;
    const TargetReader fields{{entry.fde.start, entry.fde.end}, debug.abi()};
    if (fields.unsigned_at(0, word) == 0U) end = std::max(end, fields.unsigned_at(word, word).value_or(0));
  }
  return end;
}

}  // namespace

CfiTable CfiTable::eh_frame(const Isa& isa, const ElfFile& program) {
  return {isa, program, {dwarf_getcfi_elf(program.handle()), dwarf_cfi_end}, 0};
}

CfiTable CfiTable::debug_frame(const Isa& isa, const ElfFile& program, const ElfFile& debug) {
  auto section = debug.section(".debug_frame");
  if (!section) section = debug.section(".zdebug_frame");
  Dwarf_CFI* table = section ? dwarf_getcfi(debug.dwarf(DwarfParts::call_frames)) : nullptr;  // The file owns it.
  CfiTable made{
      isa, program, {table, [](Dwarf_CFI*) {}}, table != nullptr ? end_of_discarded_entries(debug, *section) : 0};
  made.bias_ = debug.bias();
  return made;
}

std::optional<Rule> CfiTable::rule_at(std::uint64_t address) const {
  Dwarf_Frame* row = nullptr;
  address -= bias_;
  if (!table_ || address < trusted_from_ || dwarf_cfi_addrframe(table_.get(), address, &row) != 0) return std::nullopt;
  const std::unique_ptr<Dwarf_Frame, void (*)(void*)> owner{row, std::free};
  const Isa& isa = *isa_;
  Dwarf_Addr start = 0;
  bool is_signal = false;
  const int return_column = dwarf_frame_info(row, &start, nullptr, &is_signal);
  const auto return_slot = isa.slot_of(static_cast<std::uint64_t>(return_column));

  // libdw calls a register undefined if neither the table nor its own defaults name it. The defaults cover every link
  // register, so there it is the table's word. They miss rbx on x86-64 and r9 on ARM, so elsewhere it is ignored.
  Rule rule;
  const auto return_address = read_column(isa, row, return_column, rule);
  if (return_address.is_undefined && return_slot == isa.link.value_or(isa.pc)) {
    return Rule::thread_entry(UnwindMethod::cfi);
  }
  if (!read_cfa(isa, row, rule)) return std::nullopt;
  if (!return_address.place && (!return_slot || return_slot == isa.pc)) return std::nullopt;
  rule.return_address = return_address.place ? *return_address.place : RegisterRule::in_register(*return_slot);

  // A call clobbers the other registers, whatever the function does with them.
  const SlotSet wanted = is_signal ? ~slot_bit(isa.pc) : isa.callee_saved | slot_bit(isa.sp);
  rule.saved.reserve(8);
  for (std::size_t slot = 0; slot < isa.dwarf_numbers.size(); ++slot) {
    if ((wanted & slot_bit(slot)) == 0) continue;
    const auto place = read_column(isa, row, isa.dwarf_numbers[slot], rule).place;
    const bool is_implied =
        slot == isa.sp && !is_signal && place == RegisterRule{RegisterRule::Kind::cfa_plus, -isa.cfa_bias};
    if (place && !is_implied) rule.saved.push_back({static_cast<std::uint8_t>(slot), *place});
  }
  if (is_signal) {
    rule.kind = Rule::Kind::signal;
    rule.method = UnwindMethod::signal;
  }
  // glibc's _dl_runtime_resolve counts from below the pair that the PLT has pushed for it.
  if (isa.machine == EM_AARCH64 && !is_signal && rule.return_address == RegisterRule::at_cfa(8) &&
      rule.cfa_offset < 1024) {
    rule.cfa_offset += 16;
    rule.return_address = RegisterRule::at_cfa(-8);
    for (auto& saved : rule.saved) {
      if (saved.place.kind == RegisterRule::Kind::at_cfa && saved.place.number > -1024) saved.place.number -= 16;
    }
  }
  rule.keeps_red_zone = isa.machine != EM_X86_64 || !follows_pop(*program_, start + bias_);
  return rule;
}

}  // namespace sonde::unwind
