#include "host/code/unwind/file_rules.hpp"

#include <elf.h>

#include <algorithm>
#include <utility>

#include "host/code/symbols/dynamic_table.hpp"
#include "host/code/unwind/exidx.hpp"
#include "host/code/unwind/isa.hpp"

namespace sonde::unwind {
namespace {

constexpr std::uint64_t longest_entry_code = 256;

// Old linkers give every library an entry point, at the start of its code. One that needs no other library is the
// dynamic loader, or a static program.
bool needs_libraries(const ElfFile& program) { return DynamicTable{program}.value(DT_NEEDED) != 0; }

// A call overwrites the link register, so a rule that relies on it there is from incomplete assembly.
bool needs_link(const Isa& isa, const Rule& rule) {
  return isa.link && rule.return_address == RegisterRule::in_register(*isa.link);
}

// Before version 15, LLVM describes a frame only once it is complete, and does not take that back in an epilogue.
bool arm64_row_is_stale(const Rule& table, const Rule& code) {
  constexpr std::uint8_t frame_pointer = 29;
  if (table.kind != Rule::Kind::called || table.cfa_expression) return false;
  if (table.cfa_slot == code.cfa_slot) return table.cfa_offset != code.cfa_offset;
  const bool is_callers = std::ranges::find(code.saved, frame_pointer, &Saved::slot) == code.saved.end();
  return table.cfa_slot == frame_pointer && is_callers;
}

// B, BR or RET.
bool arm64_run_ends_at(const ElfFile& program, std::uint64_t address) {
  const auto code = code_at(program, address - 4, 4, std::endian::little).value_or(0);
  return address % 4 == 0 && (code >> 26 == 5 || (code & 0xffbf'fc1f) == 0xd61f'0000);
}

}  // namespace

FileRules::FileRules(const Isa& isa, UnwindOptions options, const FoundFile& file, MapKind kind)
    : isa_{isa},
      options_{options},
      kind_{kind},
      program_{file.program},
      debug_{file.debug},
      segments_{program_->segments()},
      eh_frame_{CfiTable::eh_frame(isa, *program_)},
      go_table_{file.go} {
  if (go_table_) go_.emplace(isa, options, *program_, *go_table_);
}

std::optional<std::uint64_t> FileRules::address_of(std::uint64_t file_offset) const {
  // The second round is for the return address of a call that ends its segment.
  for (const std::uint64_t slack : {0U, 2U}) {
    for (const auto& segment : segments_) {
      if (file_offset - segment.offset < segment.size + slack) return segment.address + (file_offset - segment.offset);
    }
  }
  return std::nullopt;
}

FileRules::Slot& FileRules::slot_for(std::uint64_t file_offset, FrameStop stop) {
  for (auto at = static_cast<std::size_t>(file_offset * 0x9e3779b97f4a7c15 >> 32);; ++at) {
    Slot& slot = slots_[at & (slots_.size() - 1)];
    if (slot.number == 0 || (slot.file_offset == file_offset && slot.stop == stop)) return slot;
  }
}

Site* FileRules::site_at(std::uint64_t file_offset, FrameStop stop) {
  Slot& slot = slot_for(file_offset, stop);
  if (slot.number != 0) return &sites_[slot.number - 1];
  const auto address = address_of(file_offset);
  if (!address) return nullptr;
  Site& site = sites_.emplace_back(study(*address, stop));
  if (site.rule && !site.needs_check) site.quick = QuickRule::of(isa_, *site.rule);
  slot = {file_offset, static_cast<std::uint32_t>(sites_.size()), stop};
  if (2 * sites_.size() > slots_.size()) {
    for (const Slot& old : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (old.number != 0) slot_for(old.file_offset, old.stop) = old;
    }
  }
  return &site;
}

std::optional<std::uint64_t> FileRules::function_start(std::uint64_t file_offset) {
  const auto address = address_of(file_offset);
  if (!address) return std::nullopt;
  if (!function_starts_) function_starts_.emplace(*program_, isa_.machine == EM_ARM ? &code_map() : nullptr);
  return function_starts_->start_of(*address);
}

Site FileRules::study(std::uint64_t pointer, FrameStop stop) {
  const bool is_arm = isa_.machine == EM_ARM;
  const bool in_call = stop == FrameStop::in_call;
  Site site;
  site.address = is_arm ? pointer & ~std::uint64_t{1} : pointer;
  const auto inside = site.address - (in_call ? 1 : 0);
  site.follows_call = in_call && isa_.call_precedes(*program_, pointer);
  site.rule = known_rule(site.address, stop);
  // A trampoline may lie just after a call that never returns.
  if (site.rule && site.rule->kind == Rule::Kind::signal) site.follows_call = false;
  if (const auto function = go_ && !site.rule ? go_->function_at(inside) : std::nullopt) {
    if (in_call && !site.follows_call && !GoRules::is_landing(*function)) return site;
    site.rule = go_->rule_at(*function, site.address, stop, options_.cfi ? cfi_rule(inside) : std::nullopt);
    if (site.rule && in_call && needs_link(isa_, *site.rule)) site.rule.reset();
    return site;
  }
  if (is_arm && stop == FrameStop::in_kernel) {
    site.float_trap = float_trap_at(*program_, site.address, [this]() -> const arm::CodeMap& { return code_map(); });
  }
  if (site.rule || (in_call && !site.follows_call)) return site;

  const auto take = [&](std::optional<Rule> rule) {
    if (!rule || !in_call || !needs_link(isa_, *rule)) site.rule = std::move(rule);
    return site.rule.has_value();
  };
  const auto exidx = [&] { return is_arm && options_.exidx ? exidx_rule_at(*program_, inside) : std::nullopt; };
  const auto order = isa_.code_order.value_or(program_->abi().byte_order);
  if (options_.cfi && take(cfi_rule(inside))) {
    const bool may_lag = !in_call && (is_arm || isa_.machine == EM_AARCH64);
    auto by_code = may_lag ? code_rule(pointer, stop) : std::nullopt;
    if (by_code && (is_arm ? lags_behind : arm64_row_is_stale)(*site.rule, *by_code)) site.rule = std::move(by_code);
    return site;
  }
  if (in_call && take(exidx())) {
    auto by_code = code_rule(pointer, stop);
    if (by_code && is_of_another_function(*site.rule, *by_code)) take(std::move(by_code));
    return site;
  }
  if (!in_call && take(match_idiom(isa_.idioms, false, *program_, order, site.address, stop))) return site;
  if (is_arm && take(code_rule(pointer, stop))) return site;
  if (is_entry_code(inside) && take(Rule::thread_entry(UnwindMethod::stub))) return site;
  if (!is_arm && take(code_rule(pointer, stop))) return site;
  site.needs_check = !in_call && take(exidx());
  return site;
}

// What comes before all methods: signal trampolines and thread entries, which are returned to though they made no call,
// and code whose table is known to be wrong.
std::optional<Rule> FileRules::known_rule(std::uint64_t address, FrameStop stop) {
  const auto order = isa_.code_order.value_or(program_->abi().byte_order);
  if (auto rule = match_idiom(isa_.idioms, true, *program_, order, address, stop)) return rule;
  if (address == program_->entry() && stop != FrameStop::in_call && is_entry_code(address)) {
    return Rule::thread_entry(UnwindMethod::stub);
  }
  // A trampoline's CFI begins before it and ends with its system call.
  const auto& rule = eh_frame_rule(address - (stop == FrameStop::interrupted ? 0 : 1));
  return rule && rule->kind == Rule::Kind::signal ? rule : std::nullopt;
}

const std::optional<Rule>& FileRules::eh_frame_rule(std::uint64_t address) {
  if (std::exchange(last_address_, address) != address) last_rule_ = eh_frame_.rule_at(address);
  return last_rule_;
}

std::optional<Rule> FileRules::cfi_rule(std::uint64_t address) {
  if (const auto& rule = eh_frame_rule(address)) return rule;
  // A file can have .debug_frame and no other DWARF.
  if (!debug_frame_) debug_frame_ = CfiTable::debug_frame(isa_, *program_, debug_ ? *debug_ : *program_);
  return debug_frame_->rule_at(address);
}

std::optional<Rule> FileRules::code_rule(std::uint64_t pointer, FrameStop stop) {
  if (!options_.code) return std::nullopt;
  if (isa_.machine == EM_AARCH64) {
    const bool in_call = stop == FrameStop::in_call;
    auto rule = follow_arm64_code(*program_, pointer);
    return rule && !(in_call && needs_link(isa_, *rule)) ? rule : arm64_frames_.rule_at(pointer - (in_call ? 4 : 0));
  }
  // In other files a call may never return, and nothing in x86 code shows that.
  if (isa_.machine == EM_386 && kind_ == MapKind::special) return follow_i386_code(*program_, pointer);
  if (isa_.machine != EM_ARM) return std::nullopt;
  const auto* layout = stop == FrameStop::in_call ? code_map().during_call(pointer) : code_map().before(pointer);
  return layout != nullptr ? std::optional{rule_of(*layout)} : std::nullopt;
}

const arm::CodeMap& FileRules::code_map() { return code_map_ ? *code_map_ : code_map_.emplace(*program_); }

bool FileRules::starts_process(std::uint64_t address) {
  if (isa_.machine != EM_AARCH64) return false;
  if (!start_up_code_) {
    const auto entry = program_->entry();
    start_up_code_ = arm64_start_up_code(*program_, is_entry_code(entry) ? std::optional{entry} : std::nullopt);
  }
  return start_up_code_->contains(address);
}

// For an entry point without CFI. A program's ends with its first call or jump. The loader's makes several, and ends
// where the first function with CFI begins.
bool FileRules::is_entry_code(std::uint64_t address) {
  const auto entry = program_->entry();
  const auto start = entry & ~std::uint64_t{isa_.machine == EM_ARM ? 1U : 0U};
  if (entry == 0 || address - start >= longest_entry_code) return false;
  const bool is_linked = needs_libraries(*program_);
  if (kind_ != MapKind::file || (is_linked && !program_->segment(PT_INTERP))) return false;
  if (address == start) return true;  // CFI may mark it an instruction late.
  const bool is_loader = !is_linked && program_->segment(PT_DYNAMIC) && !eh_frame_.empty() && isa_.machine != EM_ARM;
  for (std::uint64_t distance = 0; distance <= address - start; ++distance) {
    if (eh_frame_.rule_at(start + distance)) return false;
    if (isa_.machine == EM_AARCH64 && distance != 0 && arm64_run_ends_at(*program_, start + distance)) return false;
    const bool is_aligned = isa_.machine != EM_ARM || distance % (entry == start ? 4 : 2) == 0;
    if (!is_loader && distance != 0 && is_aligned && isa_.call_precedes(*program_, entry + distance)) return false;
  }
  return true;
}

}  // namespace sonde::unwind
