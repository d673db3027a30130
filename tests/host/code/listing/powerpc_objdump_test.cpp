#include <algorithm>
#include <random>

#include <fmt/core.h>

#include "tests/host/code/listing/assembled.hpp"
#include "tests/host/code/listing/words.hpp"

namespace sonde::test {
namespace {

using isa::Effect;

// "r3,-8(r4)" gives r3, -8 and r4.
std::vector<std::string> operands_of(const std::string& text) {
  std::vector<std::string> all(1);
  for (const char each : text.substr(0, text.find(" <"))) {
    if (each == ',' || each == '(') {
      all.emplace_back();
    } else if (each != ')' && each != ' ') {
      all.back() += each;
    }
  }
  return all;
}

isa::Register general(const std::string& text) {
  return text.starts_with('r') ? static_cast<isa::Register>(std::stoi(text.substr(1))) : isa::no_register;
}

// From the mnemonic, less its "l" or "st".
unsigned size_by_name(std::string_view rest) {
  if (starts_with_any(rest, {"b", "veb"})) return 1;
  if (starts_with_any(rest, {"h", "veh"})) return 2;
  if (starts_with_any(rest, {"w", "mw", "fs", "fiw", "vew", "xsiw", "xssp"})) return 4;
  return starts_with_any(rest, {"d", "fd", "xsd", "xvds"}) ? 8 : 16;
}

std::string access_fault(const std::string& name, const std::vector<std::string>& operands, const isa::Item& item,
                         bool has_displacement) {
  const auto& effects = item.instruction.effects;
  const bool stores = name.starts_with("st");
  if (effects.empty() || effects[0].kind != (stores ? Effect::Kind::store : Effect::Kind::load))
    return "no such access";
  if (starts_with_any(name, {"lsw", "stsw"})) return effects[0].sum.base == general(operands.at(1)) ? "" : "wrong base";

  isa::Sum address{general(operands.at(2))};
  if (has_displacement) {
    address.offset = std::stoll(operands[1]);
  } else if (operands[1] != "0") {
    address = {general(operands[1]), general(operands[2])};
  }
  if (effects[0].sum != address) return "wrong address";
  if (effects[0].size != size_by_name(name.substr(stores ? 2 : 1))) return "wrong size";
  if (effects[0].target != (name.ends_with("brx") ? isa::no_register : general(operands[0]))) return "wrong register";
  const bool updates = effects.back() == Effect{Effect::Kind::set, address.base, address};
  return updates == (name.ends_with("u") || name.ends_with("ux")) ? "" : "wrong update";
}

std::optional<isa::Sum> sum_by_name(const std::string& name, const std::vector<std::string>& operands) {
  if (name == "addi" || name == "addic" || name == "addis") {
    return isa::Sum{.base = general(operands[1]), .offset = std::stoll(operands[2]) * (name == "addis" ? 65536 : 1)};
  }
  if (name == "add" || name == "addc") return isa::Sum{general(operands[1]), general(operands[2])};
  if (name == "subf" || name == "subfc") return isa::Sum{general(operands[2]), general(operands[1]), -1};
  if (name == "or" && operands[1] == operands[2]) return isa::Sum{general(operands[1])};
  if (name == "isel") return isa::Sum{general(operands[1]), general(operands[2])};
  return std::nullopt;
}

// The judge goes by objdump's mnemonics, without their aliases, and so shares nothing with the translation.
std::string powerpc_fault(const isa::Item& item, const ObjdumpLine& line) {
  if (line.mnemonic == ".long") return "it is no instruction";
  const auto name = line.mnemonic.substr(0, line.mnemonic.find_first_of(".+-"));
  const auto operands = operands_of(line.operands);
  const auto& instruction = item.instruction;
  const auto& effects = instruction.effects;

  const bool is_direct = name == "b" || name == "bl" || name == "bc" || name == "bcl";
  if (is_direct) {
    const auto target = std::stoull(operands.back(), nullptr, 16);
    if (instruction.flow == isa::Flow::next) return target == item.address + 4 ? "" : "no branch";
    if (instruction.targets != std::vector<std::uint64_t>{target}) return "wrong target";
    return item.operands.ends_with(fmt::format("{:#x}", target)) ? "" : "wrong target in the text";
  }
  if (starts_with_any(name, {"bclr", "bcctr"})) return instruction.flow != isa::Flow::next ? "" : "no branch";

  if (starts_with_any(name, {"l", "st"}) && !starts_with_any(name, {"lvs", "stop"})) {
    auto fault = access_fault(name, operands, item, line.operands.ends_with(')'));
    if (!fault.empty()) return fault;
    if (item.mnemonic != line.mnemonic) return "wrong mnemonic";
  } else if (!starts_with_any(name, {"dcb", "icb"}) && std::ranges::any_of(effects, &Effect::touches_memory)) {
    return "it touches no memory";
  }
  if (const auto sum = sum_by_name(name, operands); sum && (effects.size() != 1 || effects[0].sum != *sum)) {
    return "wrong sum";
  }

  const auto first = general(operands[0]);
  const bool only_reads = starts_with_any(name, {"st", "mt", "dcb", "icb", "dst", "tlb", "slbi", "slbmt", "wrtee"});
  const bool changes_nothing =
      starts_with_any(name, {"ori", "xori"}) && operands[0] == operands[1] && operands[2] == "0";
  if (first == isa::no_register || only_reads || changes_nothing) return "";
  const auto writes_it = [&](const Effect& each) { return each.kind != Effect::Kind::store && each.target == first; };
  return std::ranges::any_of(effects, writes_it) ? "" : "a register that is written keeps its value";
}

const std::string powerpc_objdump = "powerpc-linux-gnu-objdump -M power9,raw";
// Branch hints had another encoding before POWER4.
const std::string classic_objdump = "powerpc-linux-gnu-objdump -M ppc,any,raw";

TEST_CASE("PowerPC's libc reads as objdump reads it") {
  const std::string triplet = GENERATE("powerpc", "powerpc64", "powerpc64le");
  const auto path = "/usr/" + triplet + "-linux-gnu/lib/libc.so.6";
  const auto& objdump = triplet == "powerpc" ? classic_objdump : powerpc_objdump;
  const auto counts = compare_with_objdump(objdump, path, functions_with_frames(objdump, path), powerpc_fault);
  CHECK(counts.wrong == 0);
  CHECK(counts.instructions > 300'000);
  CHECK(counts.undecoded < counts.instructions / 30);
}

TEST_CASE("every PowerPC opcode that Capstone takes reads as objdump reads it") {
  std::mt19937 random{1};
  std::string body;
  for (std::uint32_t opcode = 2; opcode < 64; ++opcode) {
    const bool is_extended = opcode == 4 || opcode == 19 || opcode == 31;
    for (std::uint32_t low = 0; low < 2048; low += is_extended ? 1 : 31) {
      // Many instructions are valid only with zeros in the fields that they do not use.
      for (const std::uint32_t fields : {0x7fffU, 0x7fe0U, 0x7c1fU, 0x7c00U, 0U}) {
        body += fmt::format(".long {}\n", opcode << 26 | (random() & fields) << 11 | low);
      }
    }
  }
  const Assembled code{"powerpc-linux-gnu-as -a64", "powerpc-linux-gnu-ld -m elf64ppc", body};
  // Capstone lets some invalid forms pass, such as a load that updates its own target.
  const auto judge = [](const isa::Item& item, const ObjdumpLine& line) {
    return line.mnemonic == ".long" ? "" : powerpc_fault(item, line);
  };
  const auto counts =
      compare_with_objdump(powerpc_objdump, code.path, {{Assembled::start, code.listing.items.size() * 4, "f"}}, judge);
  CHECK(counts.wrong == 0);
  CHECK(counts.instructions > 15'000);
}

}  // namespace
}  // namespace sonde::test
