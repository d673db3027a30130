#include "host/code/unwind/unwinder.hpp"

#include <elf.h>

#include <algorithm>
#include <unordered_map>

#include "host/code/symbols/machine_family.hpp"
#include "host/code/unwind/arm_rules.hpp"
#include "host/code/unwind/file_rules.hpp"
#include "host/code/unwind/kernel_entries.hpp"
#include "host/code/unwind/landings.hpp"

namespace sonde {
namespace {

using namespace unwind;

// Takes registers out of samples, which nearly always have the layout of the one before.
class RegisterReader {
 public:
  Registers read(const Isa& isa, const UserState& user, std::endian order) {
    if (&isa != isa_ || user.register_mask != mask_) lay_out(isa, user.register_mask);
    const std::uint64_t bits = isa.word_size == WordSize::bits32 ? UINT32_MAX : UINT64_MAX;
    Registers registers;
    for (const auto [offset, slot] : places_) {
      if (offset + 8 > user.registers.size()) continue;
      registers.set(slot, load<std::uint64_t>(&user.registers[offset], order) & bits);
    }
    return registers;
  }

 private:
  struct Stored {
    std::size_t offset = 0;
    std::uint8_t slot = 0;
  };

  void lay_out(const Isa& isa, std::uint64_t mask) {
    isa_ = &isa;
    mask_ = mask;
    places_.clear();
    for (const auto [number, slot] : isa.perf_registers) {
      const auto index = static_cast<std::size_t>(std::popcount(mask & (slot_bit(number) - 1)));
      if ((mask & slot_bit(number)) != 0) places_.push_back({index * 8, slot});
    }
  }

  const Isa* isa_ = nullptr;
  std::uint64_t mask_ = 0;
  std::vector<Stored> places_;
};

// The code that a frame stands in.
struct Code {
  const Rule* rule = nullptr;
  CutReason problem = CutReason::no_rule;  // Why there is no rule.
  bool follows_call = false;
  const Mapping* mapping = nullptr;
  FileRules* file = nullptr;
  Site* site = nullptr;
};

struct RecentCall {
  const FileRules* file = nullptr;
  std::uint64_t offset = 0;
  Site* site = nullptr;
};

// A copy that ends with a page has met one that is not in memory, and no size would have helped.
StackNeed need_of(const UserState& user, const CopiedStack& copy) {
  if (user.stack_depth != 0) return {.enough = user.stack_depth};
  const bool ends_with_page = (copy.start + user.stack.size()) % 4096 == 0;
  return {.too_small = ends_with_page ? 0 : static_cast<std::uint32_t>(user.stack.size())};
}

}  // namespace

class Unwinder::Walker {
 public:
  Walker(UnwindOptions options, Symbolizer& symbolizer, const Machine& machine, const Device& device)
      : options_{options}, symbolizer_{symbolizer}, machine_{machine}, device_{device} {}

  void unwind(const Sample& sample, std::optional<std::int32_t> pid, Stack& stack) {
    read_stack(sample, device_.byte_order, stack.frames);
    landings_.mark(stack.frames, pid);
    stack.methods.clear();
    stack.cut.reset();
    stack.unchecked_caller.reset();
    stack.reaches_entry = false;
    stack.need = {};
    const bool lacks_user_state = sample.user ? !sample.user->word_size : pid == 0;
    if (sample.mode == CpuMode::kernel && (lacks_user_state || !sample.user)) {
      stack.reaches_entry = kernel_entries_.complete(stack.frames, lacks_user_state);
    }
    if (!sample.user || (sample.mode != CpuMode::user && sample.mode != CpuMode::kernel)) return;
    const UserState& user = *sample.user;
    const auto first_user = std::ranges::find(stack.frames, CpuMode::user, &StackFrame::mode);
    if (user.stack.empty() && stack.frames.end() - first_user > 1) return;  // The kernel followed frame pointers.
    if (!user.word_size) {
      if (sample.mode == CpuMode::user) stack.cut = CutReason::no_registers;
      return;
    }
    isa_ = isa_of(device_.arch.empty() ? arch_shown_by(sample, pid) : device_.arch, *user.word_size);
    if (isa_ == nullptr) {
      stack.cut = CutReason::no_unwinder;
      return;
    }
    Registers registers = register_reader_.read(*isa_, user, device_.byte_order);
    if (value_in(registers, isa_->pc).missing || value_in(registers, isa_->sp).missing) {
      stack.cut = user.stack_shed ? CutReason::stack_shed : CutReason::no_registers;
      return;
    }
    // The kernel's own threads, such as io_uring's, can have blank user registers.
    if (sample.mode == CpuMode::kernel && registers.values[isa_->pc] == 0) {
      stack.reaches_entry = kernel_entries_.complete(stack.frames, true);
      return;
    }

    stack.frames.erase(first_user, stack.frames.end());
    stack.frames.push_back({TargetAddress{without_mode(registers.values[isa_->pc])}, CpuMode::user, false});
    if (user.stack.empty()) {
      stack.cut = user.stack_shed ? CutReason::stack_shed : CutReason::no_stack;
      return;
    }
    maps_ = machine_.maps_of(pid);
    last_ = last_but_one_ = {};
    const CopiedStack copy{
        registers.values[isa_->sp], {user.stack, {isa_->word_size, device_.byte_order}}, device_.masks_stacks};
    stack.cut = sample.mode == CpuMode::kernel ? walk_from_kernel(registers, copy, stack)
                                               : walk(registers, copy, FrameStop::interrupted, stack);
    stack.reaches_entry = !stack.cut;
    if (stack.cut == CutReason::stack_too_short) stack.need = need_of(user, copy);
  }

  std::optional<std::uint64_t> function_start(const CodeLocation& location) {
    const MappedFile& mapped = machine_.files().at(*location.file);
    const FoundFile& found = symbolizer_.found_file(mapped);
    const Isa* isa = found.program ? isa_of(arch_that_runs(*found.program), found.program->abi().word_size) : nullptr;
    if (isa == nullptr) return std::nullopt;
    return rules_of(*isa, mapped, found, location.name->kind).function_start(*location.position);
  }

 private:
  // A perf.data names its architecture at its end, which is lost if perf was killed. The sampled files show it too.
  std::string_view arch_shown_by(const Sample& sample, std::optional<std::int32_t> pid) {
    if (!shown_arch_.empty() || sample.mode != CpuMode::user) return shown_arch_;
    const auto file = locate(machine_, pid, sample.mode, sample.address).file;
    const auto program = file ? symbolizer_.found_file(machine_.files().at(*file)).program : nullptr;
    if (program) shown_arch_ = arch_that_runs(*program);
    return shown_arch_;
  }

  // Like walk(), but allows for a program counter that is past an instruction which has trapped and not run.
  std::optional<CutReason> walk_from_kernel(Registers registers, const CopiedStack& copy, Stack& stack) {
    if (isa_->machine != EM_ARM) return walk(registers, copy, FrameStop::in_kernel, stack);
    const auto pc = without_mode(registers.values[isa_->pc]);
    const Site* site = code_at(pc, FrameStop::in_kernel, registers, copy).site;
    const FloatTrap trap = site != nullptr ? site->float_trap : FloatTrap{};
    // Only a trap leaves it in the middle of an instruction.
    const auto in_trap =
        trap.distance == 4 ? is_in_float_trap(stack.frames, symbolizer_, machine_) : trap.distance != 0;
    if (in_trap == false) return walk(registers, copy, FrameStop::in_kernel, stack);

    Stack retried = stack;
    Registers earlier = registers;
    earlier.set(isa_->pc, pc - trap.distance);
    retried.frames.back().address = TargetAddress{pc - trap.distance};
    retried.cut = walk(earlier, copy, FrameStop::interrupted, retried);
    if (in_trap && !trap.may_trap_too) return (stack = std::move(retried)).cut;

    const auto own_frames = stack.frames.size();
    const auto link = without_mode(value_in(registers, *isa_->link).number);
    stack.cut = walk(registers, copy, FrameStop::in_kernel, stack);
    // During a prologue the link register still holds the return address.
    const auto credit = [&](const Stack& walked) {
      const bool is_refuted = walked.cut == CutReason::not_after_call || walked.cut == CutReason::no_map ||
                              walked.cut == CutReason::no_progress || walked.cut == CutReason::masked;
      const bool returns_to_link =
          walked.frames.size() > own_frames && value_of(walked.frames[own_frames].address) == link;
      return std::pair{returns_to_link, !is_refuted};
    };
    if (credit(retried) > credit(stack)) return (stack = std::move(retried)).cut;
    const bool agree =
        std::ranges::equal(std::span{retried.frames}.subspan(own_frames), std::span{stack.frames}.subspan(own_frames),
                           {}, &StackFrame::address, &StackFrame::address);
    if (agree || credit(retried) < credit(stack)) return stack.cut;
    stack.frames.resize(own_frames);
    stack.methods.clear();
    stack.unchecked_caller.reset();
    return CutReason::in_trap;
  }

  // Adds the callers of the last frame. Gives nothing once it is at the entry.
  std::optional<CutReason> walk(Registers& registers, const CopiedStack& copy, FrameStop stop, Stack& stack) {
    const Isa& isa = *isa_;
    Code code = code_at(without_mode(registers.values[isa.pc]), stop, registers, copy);
    for (std::size_t depth = 1;; ++depth) {
      // Until a function has made its frame, the back chain is its caller's.
      const bool owns_frame = code.follows_call || code.rule == nullptr || code.rule->method == UnwindMethod::stub;
      const bool is_outermost = (owns_frame && ends_back_chain(registers, copy)) ||
                                (code.rule != nullptr && changed_stack(*code.rule, registers));
      if (is_outermost || (code.rule != nullptr && code.rule->kind == Rule::Kind::entry)) {
        stack.methods.push_back(is_outermost ? UnwindMethod::stub : code.rule->method);
        return std::nullopt;
      }
      if (code.rule == nullptr) return code.problem;
      const Rule& rule = *code.rule;
      const bool needs_check = code.site != nullptr && code.site->needs_check;
      const auto link = needs_check ? value_in(registers, *isa.link).number : 0;
      if (code.site == nullptr || !code.site->quick || !code.site->quick->step(isa, copy, registers)) {
        const auto reason = step(isa, rule, copy, registers);
        if (reason) return needs_check ? CutReason::between_calls : reason;
      }

      const bool is_return = rule.kind == Rule::Kind::called;
      auto pointer = registers.values[isa.pc];
      if (isa.machine == EM_AARCH64) pointer = without_signature(pointer);
      if (!is_return) pointer = without_mode(pointer);
      if (needs_check && !table_holds(code, pointer, link)) return CutReason::between_calls;
      // PowerPC's _start jumps into libc, and leaves it a null return address in a frame with a null back chain.
      if (pointer == 0 && (ends_back_chain(registers, copy) ||
                           (code.site != nullptr && code.file->starts_process(code.site->address)))) {
        stack.methods.push_back(rule.method);
        return std::nullopt;
      }
      if (const auto masked = copy.checked({registers.values[isa.pc]}).missing) return masked;
      code = code_at(pointer, is_return ? FrameStop::in_call : FrameStop::interrupted, registers, copy);
      const TargetAddress address{without_mode(pointer)};
      if (is_return && !code.follows_call && code.rule == nullptr) {
        if (code.problem == CutReason::no_file) stack.unchecked_caller = address;
        return code.problem;
      }
      if (depth == most_user_frames) return CutReason::too_deep;
      stack.methods.push_back(rule.method);
      // A trampoline is returned to at its first instruction, and the bytes before that are another function's.
      stack.frames.emplace_back() = {address, CpuMode::user, code.follows_call};
    }
  }

  // On the same stack, the function has only aligned the pointer and made room for a few arguments.
  bool changed_stack(const Rule& rule, const Registers& registers) const {
    constexpr std::uint64_t most_room = 256;
    if (!rule.may_change_stack) return false;
    const auto old_sp = value_in(registers, rule.cfa_slot);
    return !old_sp.missing && old_sp.number - registers.values[isa_->sp] > most_room;
  }

  bool ends_back_chain(const Registers& registers, const CopiedStack& copy) const {
    return isa_->has_back_chain && copy.word_at(registers.values[isa_->sp]) == 0U;
  }

  std::uint64_t without_mode(std::uint64_t pointer) const {
    return isa_->machine == EM_ARM ? pointer & ~std::uint64_t{1} : pointer;
  }

  // Pointer authentication signs a return address in the bits above the address space, whose size no sample gives.
  // libdw does not tell which frames are signed, but no other user address has those bits set.
  std::uint64_t without_signature(std::uint64_t pointer) const {
    if (last_.mapping != nullptr && holds(*last_.mapping, pointer)) return pointer;
    for (const unsigned bits : {52U, 48U, 47U, 42U, 39U, 36U}) {
      const auto address = pointer & ((std::uint64_t{1} << bits) - 1);
      if (maps_ != nullptr && maps_->find(TargetAddress{address}) != nullptr) return address;
    }
    return pointer;
  }

  static bool holds(const Mapping& mapping, std::uint64_t address) {
    return address >= value_of(mapping.start) && address < value_of(mapping.end);
  }

  [[gnu::always_inline]] Code code_at(std::uint64_t pointer, FrameStop stop, const Registers& registers,
                                      const CopiedStack& copy) {
    const bool is_arm = isa_->machine == EM_ARM;
    if (const Rule* rule = is_arm && stop != FrameStop::in_call ? kuser_helper_rule(pointer) : nullptr) return {rule};
    if (last_.mapping == nullptr || !holds(*last_.mapping, pointer)) {
      std::swap(last_, last_but_one_);
      if (last_.mapping == nullptr || !holds(*last_.mapping, pointer)) last_ = open(pointer);
    }
    Code code = last_;
    if (code.file != nullptr) {
      code.site = site_at(*code.file, code.mapping->offset_of(TargetAddress{pointer}), stop);
      if (code.site != nullptr && code.site->rule) code.rule = &*code.site->rule;
      code.follows_call = code.site != nullptr && code.site->follows_call;
      code.problem = code.follows_call || stop != FrameStop::in_call ? CutReason::no_rule : CutReason::not_after_call;
    } else if (is_arm && code.mapping != nullptr && code.mapping->name->path == "[sigpage]") {
      code.rule = &sigpage_rule(copy, registers.values[isa_->sp]);
    }
    return code;
  }

  Site* site_at(FileRules& file, std::uint64_t offset, FrameStop stop) {
    if (stop != FrameStop::in_call) return file.site_at(offset, stop);
    RecentCall& recent = recent_calls_[static_cast<std::size_t>(offset) % recent_calls_.size()];
    if (recent.file != &file || recent.offset != offset) recent = {&file, offset, file.site_at(offset, stop)};
    return recent.site;
  }

  [[gnu::noinline]] Code open(std::uint64_t address) {
    Code code;
    code.mapping = maps_ != nullptr ? maps_->find(TargetAddress{address}) : nullptr;
    code.problem = code.mapping == nullptr ? CutReason::no_map : CutReason::anonymous_code;
    if (code.mapping == nullptr || code.mapping->name->kind == MapKind::anonymous) return code;
    const MappedFile& mapped = machine_.files().at(code.mapping->file);
    const FoundFile& found = symbolizer_.found_file(mapped);
    code.problem = CutReason::no_file;
    if (!found.program) return code;
    code.problem = CutReason::no_unwinder;
    if (found.program->machine() != isa_->machine || found.program->abi().word_size != isa_->word_size) return code;
    code.file = &rules_of(*isa_, mapped, found, code.mapping->name->kind);
    return code;
  }

  FileRules& rules_of(const Isa& isa, const MappedFile& mapped, const FoundFile& found, MapKind kind) {
    auto& rules = files_[mapped.id];
    if (!rules || !rules->is_for(isa, found)) {
      if (rules) recent_calls_ = {};
      rules = std::make_unique<FileRules>(isa, options_, found, kind);
    }
    return *rules;
  }

  // Whether .ARM.exidx was right between calls: the return address that it gave must follow a call to a function whose
  // frame stands at the sampled address. The link register must not show that another has been entered since.
  static bool table_holds(const Code& code, std::uint64_t return_address, std::uint64_t link) {
    const auto callee_of = [&](std::uint64_t pointer) -> std::optional<std::uint64_t> {
      if (!holds(*code.mapping, pointer)) return std::nullopt;
      const auto address = code.file->address_of(code.mapping->offset_of(TargetAddress{pointer}));
      return address ? direct_callee(code.file->program(), *address) : std::nullopt;
    };
    Site& site = *code.site;
    const auto function = callee_of(return_address);
    const auto latest = callee_of(link);
    if (!function || (latest > function && *latest <= site.address + 1)) return false;
    if (function != site.checked_function && !frame_stands(code.file->program(), *function, site.address, *site.rule)) {
      return false;
    }
    site.checked_function = function;
    return true;
  }

  UnwindOptions options_;
  Symbolizer& symbolizer_;
  const Machine& machine_;
  const Device& device_;
  Landings landings_{symbolizer_, machine_};
  KernelEntries kernel_entries_{symbolizer_, machine_};
  std::string_view shown_arch_;
  RegisterReader register_reader_;
  std::unordered_map<FileId, std::unique_ptr<FileRules>> files_;
  std::array<RecentCall, 2048> recent_calls_{};  // By offset. Few calls make up most frames.

  // For one sample.
  const Isa* isa_ = nullptr;
  const AddressSpace* maps_ = nullptr;
  Code last_;          // The latest map, without a site.
  Code last_but_one_;  // A stack often goes back and forth between a program and a library.
};

Unwinder::Unwinder(UnwindOptions options, Symbolizer& symbolizer, const Machine& machine, const Device& device)
    : walker_{std::make_unique<Walker>(options, symbolizer, machine, device)} {}

Unwinder::~Unwinder() = default;

void Unwinder::unwind(const Sample& sample, std::optional<std::int32_t> pid, Stack& stack) {
  walker_->unwind(sample, pid, stack);
}

std::optional<std::uint64_t> Unwinder::function_start(const CodeLocation& location) {
  return walker_->function_start(location);
}

}  // namespace sonde
