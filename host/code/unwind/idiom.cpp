#include "host/code/unwind/idiom.hpp"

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

bool can_stop_at(const Idiom& idiom, std::size_t index, Stop stop) {
  if (stop == Stop::in_call) return index == idiom.returned_to;
  // A signal trampoline ends in its system call.
  return index < idiom.code.size() || (stop == Stop::in_kernel && idiom.rule.kind == Rule::Kind::signal);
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
                                std::endian order, std::uint64_t address, Stop stop) {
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

}  // namespace sonde::unwind
