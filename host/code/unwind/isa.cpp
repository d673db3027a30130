#include "host/code/unwind/isa.hpp"

#include <algorithm>

namespace sonde::unwind {
namespace {

bool lies_at(const Idiom& idiom, const ElfFile& program, std::endian order, std::uint64_t address) {
  for (const auto& pattern : idiom.code) {
    const auto bits = code_at(program, address, pattern.size, order);
    if (!bits || (*bits & ~pattern.operands) != pattern.bits) return false;
    address += pattern.size;
  }
  return true;
}

bool can_stop_at(const Idiom& idiom, std::size_t index, FrameStop stop) {
  if (stop == FrameStop::in_call) return index == idiom.returned_to;
  // A signal trampoline ends in its system call.
  return index < idiom.code.size() || (stop == FrameStop::in_kernel && idiom.rule.kind == Rule::Kind::signal);
}

}  // namespace

std::optional<std::uint64_t> code_at(const ElfFile& program, std::uint64_t address, std::size_t size,
                                     std::endian order) {
  const auto bytes = program.bytes_from(address);
  if (bytes.size() < size) return std::nullopt;
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < size; ++i) bits = bits << 8 | bytes[order == std::endian::big ? i : size - 1 - i];
  return bits;
}

std::optional<Rule> match_idiom(const std::vector<Idiom>& idioms, bool outranking, const ElfFile& program,
                                std::endian order, std::uint64_t address, FrameStop stop) {
  for (const auto& idiom : idioms) {
    if (idiom.outranks_tables() != outranking) continue;
    std::uint64_t start = address;
    std::int32_t pushed = 0;
    for (std::size_t index = 0;; ++index) {
      if (can_stop_at(idiom, index, stop) && lies_at(idiom, program, order, start)) {
        Rule rule = idiom.rule;
        rule.cfa_offset += pushed;
        return rule;
      }
      if (index == idiom.code.size()) break;
      start -= idiom.code[index].size;
      pushed += idiom.code[index].pushes;
    }
  }
  return std::nullopt;
}

std::optional<std::uint8_t> Isa::slot_of(std::uint64_t dwarf_number) const {
  const auto found = std::ranges::find(dwarf_numbers, dwarf_number);
  if (found == dwarf_numbers.end()) return std::nullopt;
  return static_cast<std::uint8_t>(found - dwarf_numbers.begin());
}

Rule Isa::leaf_rule(UnwindMethod method, std::int32_t pushed) const {
  const auto word = static_cast<std::int32_t>(word_bytes());
  Rule rule;
  rule.method = method;
  rule.cfa_slot = sp;
  rule.cfa_offset = cfa_bias + pushed + (link ? 0 : word);
  rule.return_address = link ? RegisterRule::in_register(*link) : RegisterRule::at_cfa(-word);
  return rule;
}

Rule Isa::signal_rule(std::int32_t offset, const std::vector<std::uint8_t>& slots) const {
  Rule rule;
  rule.kind = Rule::Kind::signal;
  rule.method = UnwindMethod::signal;
  rule.cfa_slot = sp;
  for (const auto slot : slots) {
    if (slot == pc) rule.return_address = RegisterRule::at_cfa(offset);
    if (slot != pc && slot != no_slot) rule.saved.push_back({slot, RegisterRule::at_cfa(offset)});
    offset += static_cast<std::int32_t>(word_bytes());
  }
  return rule;
}

std::vector<std::uint8_t> counting(std::uint8_t count, std::initializer_list<std::uint8_t> more) {
  std::vector<std::uint8_t> numbers;
  numbers.reserve(count + more.size());
  for (std::uint8_t number = 0; number < count; ++number) numbers.push_back(number);
  for (const auto number : more) numbers.push_back(number);
  return numbers;
}

std::vector<PerfRegister> perf_in_order(std::uint8_t count, std::initializer_list<PerfRegister> more) {
  std::vector<PerfRegister> registers;
  registers.reserve(count + more.size());
  for (std::uint8_t number = 0; number < count; ++number) registers.push_back({number, number});
  for (const auto each : more) registers.push_back(each);
  return registers;
}

// Under a 32-bit personality a 64-bit kernel calls itself armv8l, i686 or ppc, so the name only gives the family.
const Isa* isa_of(std::string_view arch, WordSize word_size) {
  const bool is_wide = word_size == WordSize::bits64;
  if (arch.starts_with("arm") || arch.starts_with("aarch64")) return is_wide ? &arm64_isa() : &arm_isa();
  if (arch.starts_with("x86") || (arch.starts_with('i') && arch.ends_with("86"))) {
    return is_wide ? &x86_64_isa() : &i386_isa();
  }
  if (arch.starts_with("ppc") || arch.starts_with("powerpc")) return &powerpc_isa(word_size);
  if (arch.starts_with("s390") && is_wide) return &s390x_isa();
  return nullptr;
}

}  // namespace sonde::unwind
